package throttle

import "time"

// calendar is a fixed window. Its count restarts with the UTC second, minute,
// hour, day, week or month.
type calendar struct{}

type calendarState struct {
	chargedAt Micros
	used      int64
	periodEnd Micros
}

func readCalendar(r Record) calendarState {
	return calendarState{chargedAt: Micros(r.double(0)), used: int64(r.double(1)), periodEnd: Micros(r.double(2))}
}

func (s calendarState) writeTo(r Record) Record {
	return r.withDoubles(float64(s.chargedAt), float64(s.used), float64(s.periodEnd))
}

// firstMonday is 5 January 1970. A week starts then, and so does every shorter unit.
const firstMonday = Micros(4*Day) * 1e6

func periodEnd(p Period, now Micros) Micros {
	if p == Month {
		year, month, _ := time.UnixMicro(int64(now)).UTC().Date()
		nextMonth := time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
		return Micros(nextMonth.UnixMicro())
	}
	elapsed := (now - firstMonday) % p.Length()
	return now - elapsed + p.Length()
}

func (calendar) wellFormed(r Record) bool { return r.hasThreeDoubles() }

func (calendar) current(l *Limit, r Record, now Micros) Record {
	if len(r) == 0 {
		return nil
	}
	state := readCalendar(r)
	if state.used == 0 || state.periodEnd <= now || farAhead(l, state.chargedAt, now) {
		return nil
	}
	return r
}

func (calendar) used(_ *Limit, r Record, _ Micros) int64 { return readCalendar(r).used }

func (calendar) wait(_ *Limit, r Record, now Micros, target int64) Micros {
	state := readCalendar(r)
	if state.used <= target {
		return 0
	}
	return state.periodEnd - now
}

func (calendar) lastCharge(r Record) Micros { return readCalendar(r).chargedAt }

// charge stamps the charge with the end of its period, so that it is not given
// back from a later one.
func (calendar) charge(l *Limit, r Record, now Micros, cost int64) (Record, Micros) {
	var state calendarState
	if len(r) > 0 {
		state = readCalendar(r)
	} else {
		state.periodEnd = periodEnd(l.Period, now)
	}
	state.chargedAt = max(state.chargedAt, now)
	state.used += cost
	return state.writeTo(r), state.periodEnd
}

func (calendar) giveBack(_ *Limit, r Record, cost int64, stamp Micros) Record {
	state := readCalendar(r)
	if state.periodEnd != stamp {
		return r
	}
	state.used = max(state.used-cost, 0)
	return state.writeTo(r)
}
