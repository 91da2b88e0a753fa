package throttle

// Record is the history of one count, in its algorithm's format. An empty
// record is an unused count. Stores keep exactly these bytes.
type Record []byte

// counter is the code of one algorithm. The Redis script has each again in Lua,
// and the store suite checks that the two agree.
//
// Only current and charge may be given an empty record.
type counter interface {
	wellFormed(r Record) bool
	// current returns the part of r that still counts at now. It does not change r.
	current(l *Limit, r Record, now Micros) Record
	used(l *Limit, r Record, now Micros) int64
	// wait returns the time until no more than target is used.
	wait(l *Limit, r Record, now Micros, target int64) Micros
	lastCharge(r Record) Micros
	charge(l *Limit, r Record, now Micros, cost int64) (charged Record, stamp Micros)
	giveBack(l *Limit, r Record, cost int64, stamp Micros) Record
}

var counters = [...]counter{Window: window{}, Allowance: allowance{}, Calendar: calendar{}}

// Apply is Store.Do for a store that holds the records itself. records[i] is
// the history of charges[i], and is updated in place. Apply reports whether any
// record changed.
func Apply(op Op, charges []Charge, records []Record, now Micros) (changed bool, err error) {
	switch op {
	case Take:
		look(charges, records, now)
		if anyRefuses(charges) {
			return false, nil
		}
		return commit(charges, records, now), nil
	case Peek:
		look(charges, records, now)
		return false, nil
	case GiveBack:
		return giveBack(charges, records), nil
	case Reset:
		clear(records)
		return true, nil
	case WriteBack:
		return writeBack(charges, records, now), nil
	}
	return false, ErrUnknownOp
}

func look(charges []Charge, records []Record, now Micros) {
	for i := range charges {
		c := &charges[i]
		c.Result = c.Limit.Look(records[i], now, c.Cost)
	}
}

// commit makes each charge that fits. One that does not is in shadow.
func commit(charges []Charge, records []Record, now Micros) (changed bool) {
	for i := range charges {
		c := &charges[i]
		if c.Retry != 0 || c.Cost == 0 {
			continue
		}
		charged, stamp := c.Limit.charge(records[i], now, c.Cost)
		records[i] = charged

		c.Result = c.Limit.Look(charged, now, 0)
		c.Stamp = stamp
		changed = true
	}
	return changed
}

func writeBack(charges []Charge, records []Record, now Micros) (changed bool) {
	for i := range charges {
		c := &charges[i]
		// No record can hold more than MaxN.
		cost := min(c.Cost, MaxN-c.Limit.Look(records[i], now, 0).Used)
		if cost > 0 {
			records[i], _ = c.Limit.charge(records[i], now, cost)
			changed = true
		}
		c.Result = c.Limit.Look(records[i], now, 0)
	}
	return changed
}

// charge adds cost to a count, whether it fits or not.
func (l *Limit) charge(r Record, now Micros, cost int64) (charged Record, stamp Micros) {
	algorithm := counters[l.Algorithm]
	return algorithm.charge(l, algorithm.current(l, r, now), now, cost)
}

func giveBack(charges []Charge, records []Record) (changed bool) {
	for i := range charges {
		c := &charges[i]
		if c.Stamp == 0 || len(records[i]) == 0 {
			continue
		}
		records[i] = counters[c.Limit.Algorithm].giveBack(c.Limit, records[i], c.Cost, c.Stamp)
		changed = true
	}
	return changed
}

// Look says how a count stands, and how long cost must wait.
func (l *Limit) Look(r Record, now Micros, cost int64) Result {
	result := Result{Remaining: l.N}
	if cost > l.N {
		result.Retry = Never
	}
	algorithm := counters[l.Algorithm]
	r = algorithm.current(l, r, now)
	if len(r) == 0 {
		return result
	}

	result.Used = algorithm.used(l, r, now)
	used := min(result.Used, l.N)
	result.Remaining = l.N - used
	result.Reset = algorithm.wait(l, r, now, 0)
	if used > 0 {
		result.Next = algorithm.wait(l, r, now, used-1)
	}
	if cost > 0 && cost <= l.N {
		result.Retry = algorithm.wait(l, r, now, l.N-cost)
	}
	if result.Retry != 0 {
		result.SinceCharge = now - algorithm.lastCharge(r)
	}
	return result
}

// CanRead reports whether r has the shape of a record of this limit.
func (l *Limit) CanRead(r Record) bool {
	return len(r) == 0 || counters[l.Algorithm].wellFormed(r)
}

// farAhead reports whether a stamp lies more than a period in the future. That
// happens when a clock is set back. Honouring such a stamp could lock the
// caller out for years.
func farAhead(l *Limit, stamp, now Micros) bool {
	return stamp > now+l.Period.Length()
}
