package throttle

import (
	"encoding/binary"
	"slices"
	"sort"
)

// window is the exact rolling window, also known as a sliding log.
//
// Its record is a list of entries, the oldest first. An entry is a time and
// the running total of all costs up to that time. Entry 0 is the last one that
// has expired. So the amount that is used is the last total minus the first,
// and every other question is a binary search.
type window struct{}

const (
	// An entry is 7 bytes of time and 5 bytes of total, big-endian.
	entrySize = 12
	// A total wraps around. The difference of two is at most MaxN, so it is still right.
	totalMask = 1<<40 - 1
	// maxEntries bounds a record. If N is larger, the period is cut into this
	// many slices, and the charges in one slice share an entry.
	maxEntries = 10_000
)

// last returns the index of the newest entry.
func (r Record) last() int { return len(r)/entrySize - 1 }

func (r Record) stamp(i int) Micros {
	return Micros(binary.BigEndian.Uint64(r[i*entrySize:]) >> 8)
}

func (r Record) total(i int) int64 {
	return int64(binary.BigEndian.Uint64(r[i*entrySize+4:]) & totalMask)
}

// costBetween returns the cost of the entries after from, up to and including to.
func (r Record) costBetween(from, to int) int64 {
	return (r.total(to) - r.total(from)) & totalMask
}

func (r Record) setEntry(i int, stamp Micros, total int64) {
	entry := r[i*entrySize:]
	binary.BigEndian.PutUint64(entry, uint64(stamp)<<8)
	entry[7] = byte(total >> 32)
	binary.BigEndian.PutUint32(entry[8:], uint32(total))
}

// search returns the first entry after entry 0 that matches, or else the newest.
func (r Record) search(matches func(i int) bool) int {
	if matches(1) {
		return 1 // the usual answer
	}
	return 1 + sort.Search(r.last()-1, func(i int) bool { return matches(i + 1) })
}

func (window) wellFormed(r Record) bool {
	return len(r)%entrySize == 0 && r.last() >= 1
}

func (window) current(l *Limit, r Record, now Micros) Record {
	if len(r) == 0 {
		return nil
	}
	expiredUpTo := now - l.Period.Length()
	newest := r.stamp(r.last())
	if newest <= expiredUpTo || farAhead(l, newest, now) {
		return nil
	}
	oldest := r.search(func(i int) bool { return r.stamp(i) > expiredUpTo })
	return r[(oldest-1)*entrySize:]
}

func (window) used(_ *Limit, r Record, _ Micros) int64 {
	return r.costBetween(0, r.last())
}

func (window) wait(l *Limit, r Record, now Micros, target int64) Micros {
	mustExpire := r.last()
	if target > 0 {
		if r.costBetween(0, r.last()) <= target {
			return 0
		}
		mustExpire = r.search(func(i int) bool { return r.costBetween(i, r.last()) <= target })
	}
	return r.stamp(mustExpire) + l.Period.Length() - now
}

func (window) lastCharge(r Record) Micros { return r.stamp(r.last()) }

func (window) charge(l *Limit, r Record, now Micros, cost int64) (Record, Micros) {
	stamp := now
	if l.N > maxEntries {
		// Rounding up means that room returns late, and never early.
		slice := l.Period.Length() / maxEntries
		stamp = (now + slice - 1) / slice * slice
	}
	if len(r) == 0 {
		r = make(Record, entrySize, 2*entrySize)
	}
	newest := r.stamp(r.last())
	total := r.total(r.last()) + cost
	if stamp > newest {
		r = append(r, make([]byte, entrySize)...)
	} else {
		stamp = newest // the charge joins the newest entry
	}
	r.setEntry(r.last(), stamp, total)
	return r, stamp
}

func (window) giveBack(_ *Limit, r Record, cost int64, stamp Micros) Record {
	entry := r.search(func(i int) bool { return r.stamp(i) >= stamp })
	if r.stamp(entry) != stamp || r.costBetween(entry-1, entry) < cost {
		return r // the charge has expired, or the count was reset
	}
	for i := entry; i <= r.last(); i++ {
		r.setEntry(i, r.stamp(i), r.total(i)-cost)
	}
	if r.costBetween(entry-1, entry) > 0 {
		return r // other charges share the entry
	}
	if r.last() == 1 {
		return nil
	}
	return slices.Delete(r, entry*entrySize, (entry+1)*entrySize)
}
