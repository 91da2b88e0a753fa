package throttle

import "time"

// handoverLasts is how long a replica keeps to its share after its write-back.
//
// The replicas find a store back at different moments. Until the last has
// written back, the store shows room that the others have already handed out.
const handoverLasts = Micros(time.Second / time.Microsecond)

// beginHandover is called after each write-back. Only the first after a failure counts.
func (lc *localCount) beginHandover(now Micros) {
	if lc.replicas > 1 && lc.handoverEnds == 0 {
		lc.handoverEnds = now + handoverLasts
	}
}

func (lc *localCount) inHandover(now Micros) bool { return now < lc.handoverEnds }

// overShare returns the charges that are in a handover, and for which this replica's share has no room.
func (l *ledger) overShare(charges []Charge) (over group) {
	l.eachInHandover(charges, func(i int, count *localCount, now Micros) {
		c := &charges[i]
		if !c.Limit.Shadow && count.share(c.Cost).Look(count.record, now, c.Cost).Retry != 0 {
			over = append(over, i)
		}
	})
	return over
}

// spendShares counts the charges that the store has made in a handover against this replica's shares too.
func (l *ledger) spendShares(charges []Charge) {
	l.eachInHandover(charges, func(i int, count *localCount, now Micros) {
		c := &charges[i]
		if c.Stamp != 0 {
			count.record, _ = count.share(c.Cost).charge(count.record, now, c.Cost)
			l.save(c.Count(), count)
		}
	})
}

func (l *ledger) eachInHandover(charges []Charge, visit func(i int, count *localCount, now Micros)) {
	if !l.inUse.Load() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := Now()
	for i := range charges {
		count := l.counts[charges[i].Count()]
		// A check can overtake a write-back, so the handover begins as soon as that is in flight.
		if count != nil && (count.writing || count.inHandover(now)) {
			visit(i, count, now)
		}
	}
}

// holdBack refuses the charges that are over their share, if the store has not, until the handover is over.
func holdBack(charges []Charge, over group) {
	for _, i := range over {
		c := &charges[i]
		if c.Retry == 0 {
			c.Retry = handoverLasts
			c.Remaining = 0
		}
	}
}
