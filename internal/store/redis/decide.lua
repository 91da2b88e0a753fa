-- Decides a batch of calls, each as one atomic step.
--
-- The algorithms are those of package throttle, whose window.go, allowance.go
-- and calendar.go explain them. wire.go has the format of ARGV and of the
-- reply. KEYS has the key of every charge, in order. script.go fills in each
-- constant that starts with a dollar sign.
--
-- A script cannot roll back. So a call has two phases. First it looks at all
-- its counts, and notes the commands that would charge them. Then, if all have
-- room, it commits those commands.

local call, pack, unpack = redis.call, struct.pack, struct.unpack

-- All times are microseconds.
local now
if ARGV[3] then
  now = tonumber(ARGV[3])
else
  local clock = call('TIME')
  now = clock[1] * 1e6 + clock[2]
end

-- After its deadline, the callers have been told that nothing was counted.
if now > unpack('<d', ARGV[2]) then return pack('<d', now) end

-- Spells a moment as Redis's expiry commands take it. Given a plain number,
-- Redis 7.2.0 to 7.2.4 would write a round one with an exponent, and refuse it.
local function milliseconds(moment)
  return string.format('%.0f', math.ceil(moment / 1000))
end

-- The commands that the call in hand will commit. They lie in one flat list,
-- five slots each, since a table for each would cost a tenth of the script's time.
local planned, plannedSlots = {}, 0

local function planForLater(command, key, a, b, c)
  local i = plannedSlots
  planned[i + 1], planned[i + 2], planned[i + 3], planned[i + 4], planned[i + 5] = command, key, a, b, c
  plannedSlots = i + 5
end

-- A call with one charge has nothing else to look at, so its plan is carried out at once.
local plan = planForLater

local function commit()
  for i = 0, plannedSlots - 1, 5 do
    local command, key, a, b, c = planned[i + 1], planned[i + 2], planned[i + 3], planned[i + 4], planned[i + 5]
    if c then
      call(command, key, a, b, c)
    elseif b then
      call(command, key, a, b)
    else
      call(command, key, a)
    end
  end
end

-- Each algorithm has one look function, which only reads. If charging is true
-- and the cost fits, it plans the commands that make the charge. If charging is
-- 'always', it plans them even if the cost does not fit. It returns the
-- result as it would be after them: the amount used, and then retry, next,
-- reset, sinceCharge and stamp.

-- Window ---------------------------------------------------------------------

-- An entry is a time and the running total of cost.

-- Finds the first entry after index low that is later than expiredUpTo, or
-- that has at most target after it. The newest entry always matches. Returns
-- its time, index and total, and the total before it.
--
-- It is an exponential search, since the answer is mostly near.
local function search(key, low, totalBefore, expiredUpTo, newestTotal, target)
  local stride = 1
  local high, foundTime, foundTotal
  while not high or high > low + 1 do
    local probe = high and math.floor((low + high) / 2) or low + stride
    local entry = call('LINDEX', key, probe)
    if not entry then
      high = probe
    else
      local time, total = unpack($ENTRY, entry)
      if time > expiredUpTo or (newestTotal - total) % $WRAP <= target then
        high, foundTime, foundTotal = probe, time, total
      else
        low, totalBefore = probe, total
        stride = stride * 2
      end
    end
  end
  if not foundTime then error('malformed window') end
  return foundTime, high, foundTotal, totalBefore
end

local function lookAtWindow(key, n, period, cost, charging)
  local used, retry, next, reset, sinceCharge = 0, 0, 0, 0, 0
  if cost > n then retry = $NEVER end
  local expiredUpTo = now - period
  local newest, total
  local first = 0 -- the index of the oldest entry that counts, or 0 if none does
  local onlyOneCounts = false

  local newestEntry = call('LINDEX', key, '-1')
  if newestEntry then
    if #newestEntry ~= 12 then error('malformed window') end
    newest, total = unpack($ENTRY, newestEntry)
  end
  if newest and newest > expiredUpTo and newest <= now + period then
    local head = call('LRANGE', key, '0', '1')
    local expiredTotal = unpack('>I5', head[1], 8)
    local oldest, oldestTotal = unpack($ENTRY, head[2])
    first = 1
    if oldest <= expiredUpTo then
      oldest, first, oldestTotal, expiredTotal = search(key, 1, oldestTotal, expiredUpTo, total, -1)
    end
    used = (total - expiredTotal) % $WRAP
    reset = newest - expiredUpTo
    sinceCharge = now - newest
    onlyOneCounts = oldest == newest

    -- Mostly, room returns when the oldest entry expires. Otherwise it takes a search.
    local afterOldest = (total - oldestTotal) % $WRAP
    if n > 0 then
      local mustExpire = oldest
      if afterOldest >= n then mustExpire = search(key, first, 0, math.huge, total, n - 1) end
      next = mustExpire - expiredUpTo
    end
    if cost > 0 and cost <= n and used > n - cost then
      local mustExpire = oldest
      if afterOldest > n - cost then mustExpire = search(key, first, 0, math.huge, total, n - cost) end
      retry = mustExpire - expiredUpTo
    end
  end
  if charging == 'always' then retry = 0 end
  if not charging or retry ~= 0 or cost == 0 then return used, retry, next, reset, sinceCharge, 0 end

  local stamp = now
  if n > 10000 then
    stamp = now + (-now) % (period / 10000) -- up to the end of its slice
  end
  if newest and first ~= 1 then
    plan('LTRIM', key, first - 1, '-1') -- keeps the last entry that has expired
  end
  if not newest then
    plan('RPUSH', key, '\0\0\0\0\0\0\0\0\0\0\0\0', pack($ENTRY, stamp, cost))
  elseif first > 0 and stamp <= newest then
    stamp = newest
    plan('LSET', key, '-1', pack($ENTRY, stamp, (total + cost) % $WRAP))
  else
    plan('RPUSH', key, pack($ENTRY, stamp, (total + cost) % $WRAP))
  end
  -- A lone charge is kept for one period. From the second charge on, to spare a
  -- command, the expiry moves only once a period, to the end of the next.
  local periodStart = stamp - stamp % period
  if first == 0 then
    plan('PEXPIREAT', key, milliseconds(stamp + period))
  elseif onlyOneCounts or newest < periodStart then
    plan('PEXPIREAT', key, milliseconds(periodStart + 2 * period))
  end
  reset = stamp - expiredUpTo
  if first == 0 then next = reset end
  return used + cost, 0, next, reset, sinceCharge, stamp
end

local function giveBackToWindow(key, cost, stamp)
  -- Read from the newest entry back to the one before the charge, which is seldom far.
  local times, totals = {}, {}
  local back = 0
  repeat
    back = back + 1
    local entry = call('LINDEX', key, -back)
    if not entry then return end
    times[back], totals[back] = unpack($ENTRY, entry)
  until back > 1 and times[back - 1] <= stamp

  local charged = (totals[back - 1] - totals[back]) % $WRAP
  if times[back - 1] ~= stamp or charged < cost then return end
  local entry
  for i = 1, back - 1 do
    entry = pack($ENTRY, times[i], (totals[i] - cost) % $WRAP)
    call('LSET', key, -i, entry)
  end
  if charged > cost then return end -- other charges share the entry
  if call('LLEN', key) == 2 then
    call('DEL', key)
  else
    call('LREM', key, '-1', entry)
  end
end

-- Allowance and calendar -----------------------------------------------------

-- Both records are the time of the last charge, the amount used, and one more number.

local function readDoubles(key)
  local record = call('GET', key)
  if not record then return nil end
  local chargedAt, amount, third = unpack($DOUBLES, record)
  local inRange = chargedAt >= 0 and chargedAt <= 2 ^ 53 and amount >= 0 and amount <= 1e12 and third >= 0 and third <= 2 ^ 53
  if #record ~= 24 or not inRange then error('malformed record') end
  return chargedAt, amount, third
end

-- Returns the wait until a debt has drained by excess.
local function timeToDrain(chargedAt, excess, period, n)
  if excess <= 1e-6 then return 0 end
  return math.max(chargedAt + math.ceil(excess * period / n - 0.01) - now, 0)
end

local function lookAtAllowance(key, n, period, cost, charging)
  local owed, retry, next, reset, sinceCharge, stamp = 0, 0, 0, 0, 0, 0
  if cost > n then retry = $NEVER end
  local chargedAt, debt, drainN = readDoubles(key)
  if chargedAt and (drainN < 1 or debt > drainN) then error('malformed allowance') end
  if chargedAt and chargedAt <= now + period then
    reset = timeToDrain(chargedAt, debt, period, drainN)
  end
  if reset > 0 then
    local drained = math.max(now - chargedAt, 0) * drainN / period
    owed = math.min(math.max(debt - drained, 0), n)
    sinceCharge = now - chargedAt
    if cost > 0 and cost <= n then retry = timeToDrain(chargedAt, debt - (n - cost), period, drainN) end
  end

  if charging == 'always' then retry = 0 end
  if charging and retry == 0 and cost > 0 then
    if reset == 0 or chargedAt < now then chargedAt = now end
    owed = math.min(owed + cost, n)
    debt, drainN = owed, n
    reset = timeToDrain(chargedAt, debt, period, n)
    stamp = now + reset
    plan('SET', key, pack($DOUBLES, chargedAt, debt, n), 'PXAT', milliseconds(chargedAt + period))
  end
  local used = math.ceil(owed - 1e-6)
  if used > 0 then next = timeToDrain(chargedAt, debt - (used - 1), period, drainN) end
  return used, retry, next, reset, sinceCharge, stamp
end

local function endOfPeriod(period)
  local day, floor = 86400e6, math.floor
  if period ~= 31 * day then
    return now - (now - 4 * day) % period + period -- 5 January 1970 was a Monday
  end
  -- Months count from March of the year 0, so that a leap day is the last of its year.
  local daysTo1970 = 719468
  local months = floor((now / day + daysTo1970) / 30.436875) - 1
  while true do
    local year = floor(months / 12)
    local leapDays = floor(year / 4) - floor(year / 100) + floor(year / 400)
    local daysInYear = floor((153 * (months % 12) + 2) / 5)
    local monthStart = (365 * year + leapDays + daysInYear - daysTo1970) * day
    if monthStart > now then return monthStart end
    months = months + 1
  end
end

local function lookAtCalendar(key, n, period, cost, charging)
  local retry, next, reset, sinceCharge, stamp = 0, 0, 0, 0, 0
  if cost > n then retry = $NEVER end
  local chargedAt, used, periodEnd = readDoubles(key)
  if chargedAt and used > 0 and periodEnd > now and chargedAt <= now + period then
    sinceCharge = now - chargedAt
    if cost > 0 and cost <= n and used > n - cost then retry = periodEnd - now end
  else
    chargedAt, used, periodEnd = now, 0, nil
  end

  if charging == 'always' then retry = 0 end
  if charging and retry == 0 and cost > 0 then
    periodEnd = periodEnd or endOfPeriod(period)
    used = used + cost
    stamp = periodEnd
    plan('SET', key, pack($DOUBLES, math.max(chargedAt, now), used, periodEnd), 'PXAT', milliseconds(periodEnd))
  end
  if periodEnd then reset = periodEnd - now end
  if n > 0 then next = reset end
  return used, retry, next, reset, sinceCharge, stamp
end

local function giveBack(key, algorithm, period, cost, stamp)
  if algorithm == $WINDOW then return giveBackToWindow(key, cost, stamp) end
  local chargedAt, used, third = readDoubles(key)
  if not chargedAt then return end
  if algorithm == $CALENDAR and third ~= stamp then return end -- its period has ended
  if algorithm == $ALLOWANCE then
    cost = math.min(cost, math.max(stamp - chargedAt, 0) * third / period) -- the rest has drained
  end
  call('SET', key, pack($DOUBLES, chargedAt, math.max(used - cost, 0), third), 'KEEPTTL')
end

-- Calls ----------------------------------------------------------------------

-- The functions below take one call. Its charges have the keys from firstKey
-- to lastKey, and start at position in the argument.

local argument, keys = ARGV[1], KEYS
local replies = {} -- one for each key
local keyInHand = 0 -- the one that an error is about
local lookFunctions = { [$WINDOW] = lookAtWindow, [$ALLOWANCE] = lookAtAllowance, [$CALENDAR] = lookAtCalendar }

-- Writes each charge's reply, and reports whether all of them fit.
-- If free is true, it looks as if they cost nothing.
local function look(firstKey, lastKey, position, charging, free)
  local allFit = true
  plannedSlots = 0
  for k = firstKey, lastKey do
    local algorithm, shadow, n, period, cost = unpack('<BBddd', argument, position)
    if free then cost = 0 end
    keyInHand = k
    local used, retry, next, reset, sinceCharge, stamp = lookFunctions[algorithm](keys[k], n, period, cost, charging)
    if retry == 0 then
      replies[k] = pack('<Bdddd', $FITS, used, next, reset, stamp)
    else
      replies[k] = pack('<Bddddd', $NO_ROOM, used, next, reset, retry, sinceCharge)
      if shadow == 0 then allFit = false end
    end
    position = position + $CHARGE_SIZE
  end
  return allFit
end

-- Plans each charge, whether it fits or not. No record can hold more than 10^12.
local function planWriteBack(firstKey, lastKey, position)
  plannedSlots = 0
  for k = firstKey, lastKey do
    local algorithm, _, n, period, cost = unpack('<BBddd', argument, position)
    local lookAt = lookFunctions[algorithm]
    keyInHand = k
    local used = lookAt(keys[k], n, period, 0, false)
    lookAt(keys[k], n, period, math.max(math.min(cost, 1e12 - used), 0), 'always')
    position = position + $CHARGE_SIZE
  end
end

local function giveBackOrReset(firstKey, lastKey, position, op)
  for k = firstKey, lastKey do
    local algorithm, _, _, period, cost, stamp = unpack('<BBdddd', argument, position)
    keyInHand = k
    if op == $RESET then
      call('DEL', keys[k])
    elseif stamp ~= 0 then
      giveBack(keys[k], algorithm, period, cost, stamp)
    end
    replies[k] = pack('B', $DONE)
    position = position + $CHARGE_SIZE
  end
end

-- Gives a whole call one reply.
local function fail(firstKey, lastKey, reply)
  replies[firstKey] = reply
  for k = firstKey + 1, lastKey do replies[k] = '' end
end

local firstKey, lastKey, nextCall = 0, 0, 1

local function decideRemainingCalls()
  local byte = string.byte
  while nextCall <= #argument do
    local op, countLow, countHigh = byte(argument, nextCall, nextCall + 2)
    local count, position = countLow + 256 * countHigh, nextCall + 3
    firstKey, lastKey = lastKey + 1, lastKey + count
    nextCall = position + count * $CHARGE_SIZE
    plan = count == 1 and call or planForLater

    if op == $TAKE then
      local allFit = look(firstKey, lastKey, position, true)
      if plannedSlots > 0 and allFit then
        commit()
      elseif plannedSlots > 0 then
        look(firstKey, lastKey, position, false) -- the replies must not show charges that were not made
      end
    elseif op == $PEEK then
      look(firstKey, lastKey, position, false)
    elseif op == $WRITE_BACK then
      planWriteBack(firstKey, lastKey, position)
      commit()
      look(firstKey, lastKey, position, false, true)
    elseif op == $GIVE_BACK or op == $RESET then
      giveBackOrReset(firstKey, lastKey, position, op)
    else
      fail(firstKey, lastKey, pack('B', $UNKNOWN_OPERATION))
    end
  end
end

-- A bad record fails only its own call. The loop then goes on with the next.
while true do
  local finished, problem = pcall(decideRemainingCalls)
  if finished then break end
  local text = string.sub(type(problem) == 'table' and problem.err or problem, 1, 200)
  fail(firstKey, lastKey, pack('<BHB', $BAD_RECORD, keyInHand - firstKey, #text) .. text)
end
replies[lastKey + 1] = pack('<d', now)
return table.concat(replies)
