#!lua
-- Decides a batch of checks, each as one atomic step. The first line makes
-- Redis refuse the whole script when it is out of memory or a replica.
--
-- This is the twin of record.go, window.go, allowance.go and calendar.go in the
-- parent package, which explain the algorithms. wire.go has the format of ARGV
-- and of the reply. KEYS has the key of every claim, in order.
--
-- A script cannot roll back, so a check reads everything before it writes. Each
-- algorithm reads its record, calls others() to have the check's later claims
-- do the same, and charges if that says all have room. So its state stays in
-- locals, which is faster than tables.

local call, pack, unpack = redis.call, struct.pack, struct.unpack
local clock = call('TIME')
local now = clock[1] * 1e6 + clock[2]

-- Spells a moment as Redis's expiry commands take it. Redis 7.2.0 to 7.2.4
-- would give a round number an exponent, and then refuse it.
local function milliseconds(micros) return string.format('%.0f', math.ceil(micros / 1000)) end

-- others(fits) returns whether to charge. An algorithm returns what is used,
-- then the waits and the receipt of a Result. A wait of -1 is Never.
local others

-- Returns the index, stamp and total of the first entry after index low that is
-- later than horizon or has at most target after it, and the total before it.
-- The newest always is such. It gallops, as the answer is mostly near.
local function search(key, low, before, horizon, newestTotal, target)
  local stride, high, stamp, total = 1, nil, nil, nil
  while not high or high > low + 1 do
    local probe = high and math.floor((low + high) / 2) or low + stride
    local bytes = call('LINDEX', key, probe)
    if bytes then
      local s, t = unpack('>I7I5', bytes)
      if s > horizon or (newestTotal - t) % 2 ^ 40 <= target then
        high, stamp, total = probe, s, t
      else
        low, before, stride = probe, t, stride * 2
      end
    else
      high = probe
    end
  end
  return high, stamp or error('malformed window'), total, before
end

local function window(key, n, period, cost)
  local used, retry, more, reset, idle, receipt = 0, cost > n and -1 or 0, 0, 0, 0, 0
  local newest, total, oldest, afterOldest
  local first = 1 -- the index of the oldest entry that counts; 0 if none does
  local tail = call('LINDEX', key, '-1')
  if tail then
    if #tail ~= 12 then error('malformed window') end
    newest, total = unpack('>I7I5', tail)
    if newest <= now - period or newest > now + period then
      first = 0
    else
      local head = call('LRANGE', key, '0', '1')
      local _, base = unpack('>I7I5', head[1])
      local oldestTotal
      oldest, oldestTotal = unpack('>I7I5', head[2])
      if oldest <= now - period then
        first, oldest, oldestTotal, base = search(key, 1, oldestTotal, now - period, total, -1)
      end
      used, afterOldest = (total - base) % 2 ^ 40, (total - oldestTotal) % 2 ^ 40
      more, reset, idle = oldest + period - now, newest + period - now, now - newest
      if cost > 0 and cost <= n and used > n - cost then
        retry = afterOldest <= n - cost and more or select(2, search(key, first, 0, 1 / 0, total, n - cost)) + period - now
      end
      if n == 0 then
        more = 0
      elseif afterOldest >= n then
        more = select(2, search(key, first, 0, 1 / 0, total, n - 1)) + period - now
      end
    end
  end

  if others(retry == 0) and retry == 0 and cost > 0 then
    receipt = n > 10000 and now + -now % (period / 10000) or now
    if first ~= 1 then call('LTRIM', key, first - 1, '-1') end
    if not tail then
      call('RPUSH', key, '\0\0\0\0\0\0\0\0\0\0\0\0', pack('>I7I5', receipt, cost))
    elseif oldest and receipt <= newest then
      receipt = newest
      call('LSET', key, '-1', pack('>I7I5', receipt, (total + cost) % 2 ^ 40))
    else
      call('RPUSH', key, pack('>I7I5', receipt, (total + cost) % 2 ^ 40))
    end
    -- The expiry moves once a period, to the end of the next.
    local step = receipt - receipt % period
    if not tail or newest < step or newest >= step + period then
      call('PEXPIREAT', key, milliseconds(step + 2 * period))
    end
    used, reset = used + cost, receipt + period - now
    if not oldest then more = reset end
  end
  return used, retry, more, reset, idle, receipt
end

-- Allowance and calendar records are three doubles, with the amount used in the middle.
local function triple(key)
  local bytes = call('GET', key)
  if not bytes then return end
  local at, amount, third = unpack('>ddd', bytes)
  if #bytes ~= 24 or not (at >= 0 and at <= 2 ^ 53 and amount >= 0 and amount <= 1e12 and third >= 0 and third <= 2 ^ 53) then
    error('malformed record')
  end
  return at, amount, third
end

local function drainedIn(at, excess, period, n)
  return excess <= 1e-6 and 0 or math.max(at + math.ceil(excess * period / n - 0.01) - now, 0)
end

local function allowance(key, n, period, cost)
  local owed, retry, more, idle, receipt = 0, cost > n and -1 or 0, 0, 0, 0
  local at, debt, oldN = triple(key)
  if at and not (oldN >= 1 and debt <= oldN) then error('malformed allowance') end
  local reset = at and at <= now + period and drainedIn(at, debt, period, oldN) or 0
  if reset > 0 then
    owed, idle = math.min(math.max(debt - math.max(now - at, 0) * oldN / period, 0), n), now - at
    if cost > 0 and cost <= n then retry = drainedIn(at, debt - (n - cost), period, oldN) end
  end
  if others(retry == 0) and retry == 0 and cost > 0 then
    receipt, owed = reset > 0 and at > now and at or now, math.min(owed + cost, n)
    at, debt, oldN, reset = receipt, owed, n, drainedIn(receipt, owed, period, n)
    call('SET', key, pack('>ddd', at, debt, n), 'PXAT', milliseconds(at + period))
  end
  local used = math.ceil(owed - 1e-6)
  if used > 0 then more = drainedIn(at, debt - (used - 1), period, oldN) end
  return used, retry, more, reset, idle, receipt
end

local function periodEnd(period)
  local day, floor = 86400e6, math.floor
  if period ~= 31 * day then return now - (now - 4 * day) % period + period end -- 5 January 1970 was a Monday
  -- Months count from March of the year 0, so that a leap day ends its year.
  local months = floor((now / day + 719468) / 30.436875) - 1
  while true do
    local year = floor(months / 12)
    local leapDays = floor(year / 4) - floor(year / 100) + floor(year / 400)
    local start = (365 * year + leapDays + floor((153 * (months % 12) + 2) / 5) - 719468) * day
    if start > now then return start end
    months = months + 1
  end
end

local function calendar(key, n, period, cost)
  local retry, idle, receipt = cost > n and -1 or 0, 0, 0
  local at, used, ends = triple(key)
  if at and used > 0 and ends > now and at <= now + period then
    idle = now - at
    if cost > 0 and cost <= n and used > n - cost then retry = ends - now end
  else
    at, used, ends = now, 0, nil
  end
  if others(retry == 0) and retry == 0 and cost > 0 then
    ends, used = ends or periodEnd(period), used + cost
    receipt = ends
    call('SET', key, pack('>ddd', math.max(at, now), used, ends), 'PXAT', milliseconds(ends))
  end
  local reset = ends and ends - now or 0
  return used, retry, n > 0 and reset or 0, reset, idle, receipt
end

local function giveBack(key, algorithm, cost, receipt)
  if algorithm ~= 1 then
    local at, used, third = triple(key)
    if at and (algorithm == 2 or third == receipt) then
      call('SET', key, pack('>ddd', at, math.max(used - cost, 0), third), 'KEEPTTL')
    end
    return
  end
  -- From the newest entry back to the one before the charge, which is seldom far.
  local stamps, totals, back = {}, {}, 0
  repeat
    back = back + 1
    local bytes = call('LINDEX', key, -back)
    if not bytes then return end
    stamps[back], totals[back] = unpack('>I7I5', bytes)
  until back > 1 and stamps[back - 1] <= receipt
  local charged, bytes = (totals[back - 1] - totals[back]) % 2 ^ 40, nil
  if stamps[back - 1] ~= receipt or charged < cost then return end
  for i = 1, back - 1 do
    bytes = pack('>I7I5', stamps[i], (totals[i] - cost) % 2 ^ 40)
    call('LSET', key, -i, bytes)
  end
  if charged > cost then return end
  if call('LLEN', key) == 2 then call('DEL', key) else call('LREM', key, '-1', bytes) end
end

local TAKE, GIVE_BACK, RESET = 1, 3, 4
local args, keys, reply = ARGV[1], KEYS, { pack('>d', now), false, false }
-- Where the check in hand stands: its operation, its next claim, and its last.
local op, position, claim, lastClaim, checks = nil, 1, 0, 0, 0
local charging, inShadow

function others(fits)
  charging = charging and (fits or inShadow == 1)
  if claim == lastClaim then return charging end
  claim = claim + 1
  local key, slot, algorithm, n, period, cost, receipt = keys[claim], claim + checks + 1, nil, nil, nil, nil, nil
  algorithm, inShadow, n, period, cost, receipt, position = unpack('>BBdddd', args, position)
  if op == RESET or op == GIVE_BACK then
    if op == RESET then call('DEL', key) elseif receipt ~= 0 then giveBack(key, algorithm, cost, receipt) end
    reply[slot] = ''
    return others(true)
  end
  local used, retry, more, reset, idle
  used, retry, more, reset, idle, receipt = (algorithm == 1 and window or algorithm == 2 and allowance or calendar)(key, n, period, cost)
  reply[slot] = pack('>dddddd', used < n and n - used or 0, retry, more, reset, idle, receipt)
  return charging
end

local status, nextCheck

-- Answers the check in hand with only a status.
local function skip(answer)
  reply[status] = answer
  for slot = status + 1, lastClaim + checks + 1 do reply[slot] = '' end
  claim, position = lastClaim, nextCheck
end

local function decideTheRest()
  while position <= #args do
    local count, deadline
    op, count, deadline, position = unpack('>BHd', args, position)
    checks, lastClaim, charging = checks + 1, claim + count, op == TAKE
    status, nextCheck = claim + checks + 1, position + 34 * count
    reply[status] = '\0'
    if now <= deadline then others(true) else skip('\1') end
  end
end

-- A bad record fails only its own check.
while true do
  local done, problem = pcall(decideTheRest)
  if done then return table.concat(reply) end
  local text = string.sub(type(problem) == 'table' and problem.err or problem, 1, 200)
  skip('\2' .. pack('B', #text) .. text)
end
