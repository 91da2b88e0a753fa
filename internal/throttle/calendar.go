package throttle

import "time"

// calendar is a count that restarts with the UTC second, minute, hour, day,
// week or month. Its record is the time of the last charge, the count, and the
// end of the period.
type calendar struct{}

// firstMonday is 5 January 1970. Every shorter unit also starts then.
const firstMonday = Micros(4*Day) * 1e6

func periodEnd(p Period, now Micros) Micros {
	if p == Month {
		year, month, _ := time.UnixMicro(int64(now)).UTC().Date()
		return Micros(time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
	}
	return now - (now-firstMonday)%p.Length() + p.Length()
}

func (calendar) wellFormed(r Record) bool { return r.isTriple() }

func (calendar) current(l *Limit, r Record, now Micros) Record {
	if len(r) == 0 {
		return nil
	}
	if at, count, end := r.triple(); count == 0 || Micros(end) <= now || farAhead(l, Micros(at), now) {
		return nil
	}
	return r
}

func (calendar) used(_ *Limit, r Record, _ Micros) int64 {
	_, count, _ := r.triple()
	return int64(count)
}

func (calendar) wait(_ *Limit, r Record, now Micros, target int64) Micros {
	_, count, end := r.triple()
	if int64(count) <= target {
		return 0
	}
	return Micros(end) - now
}

func (calendar) lastCharge(r Record) Micros {
	at, _, _ := r.triple()
	return Micros(at)
}

func (calendar) charge(l *Limit, r Record, now Micros, cost int64) (Record, Micros) {
	var at, count, end float64
	if len(r) > 0 {
		at, count, end = r.triple()
	} else {
		end = float64(periodEnd(l.Period, now))
	}
	return r.withTriple(max(at, float64(now)), count+float64(cost), end), Micros(end)
}

func (calendar) refund(r Record, cost int64, receipt Micros) Record {
	at, count, end := r.triple()
	if Micros(end) != receipt {
		return r
	}
	return r.withTriple(at, max(count-float64(cost), 0), end)
}
