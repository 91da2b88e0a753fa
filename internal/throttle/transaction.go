package throttle

import (
	"errors"
	"time"
)

// transaction is one request on its way through the stores.
//
// Mostly, one atomic step decides all of its charges. Otherwise it takes them
// group by group. After a refusal it only peeks at the remaining groups, to
// learn the longest wait. Then it gives back what the earlier groups took.
//
// So no more than N requests ever pass. Another request may be refused in the
// moment before the room is given back.
type transaction struct {
	limiter  *Limiter
	now      time.Time
	deadline time.Time

	outcome Outcome
	made    []madeCharge
}

// madeCharge is a charge that is given back if a later group stops the request.
type madeCharge struct {
	charge Charge
	local  bool        // it was made in the ledger, and not in the store
	doubt  *DoubtError // of a local one: the store may have made it too
}

func (tx *transaction) run(charges []Charge) Outcome {
	if tx.limiter.fitsOneStep(charges) {
		tx.send(charges, tx.deadline)
	} else {
		tx.sendInTurn(charges, groupBy(charges, tx.limiter.shareAStep), tx.deadline)
	}
	if tx.outcome.stopped() && len(tx.made) > 0 {
		tx.giveBack(charges)
	}
	return tx.outcome
}

// send gives charges that one atomic step can decide to their store. It
// reports whether the store did decide them.
func (tx *transaction) send(charges []Charge, deadline time.Time) (decided bool) {
	ledger := tx.limiter.ledgers[charges[0].Limit.Store]
	if err := ledger.writeBackFirst(charges, deadline); err != nil {
		tx.fallBack(ledger, charges, nil)
		return false
	}

	overShare := ledger.overShare(charges)
	if len(overShare) > 0 {
		tx.outcome.Refused = true
		tx.outcome.Degraded = true
	}

	err := ledger.store.Do(tx.op(), deadline, charges)
	switch {
	case err == nil:
		tx.noteRefusal(charges)
		if !tx.limiter.NoStoreFails {
			ledger.noteAnswer(charges, Micros(tx.now.UnixMicro()))
		}
	case errors.Is(err, ErrCrossSlot) && len(charges) > 1:
		tx.sendInTurn(charges, groupBy(charges, neverTogether), deadline)
	default:
		tx.fallBack(ledger, charges, doubtOf(err))
	}
	holdBack(charges, overShare)
	return err == nil
}

func (tx *transaction) op() Op {
	if tx.outcome.stopped() {
		return Peek
	}
	return Take
}

func (tx *transaction) noteRefusal(charges []Charge) {
	if anyRefuses(charges) {
		tx.outcome.Refused = true
	}
}

// sendInTurn gives each group but the last half of the time that is left. So a
// store that fails cannot use up the time of one that is well.
func (tx *transaction) sendInTurn(charges []Charge, groups []group, deadline time.Time) {
	for i, g := range groups {
		groupDeadline := deadline
		if i < len(groups)-1 {
			groupDeadline = deadline.Add(-time.Until(deadline) / 2)
		}
		subset := g.copyFrom(charges)
		if tx.send(subset, groupDeadline) {
			tx.noteMade(subset, madeCharge{})
		}
		g.copyBack(subset, charges)
	}
}

func (tx *transaction) noteMade(charges []Charge, how madeCharge) {
	for _, c := range charges {
		if c.Stamp != 0 {
			how.charge = c
			tx.made = append(tx.made, how)
		}
	}
}

// fallBack answers for a store that failed, as each limit's OnError says.
func (tx *transaction) fallBack(ledger *ledger, charges []Charge, doubt *DoubtError) {
	tx.outcome.Degraded = true
	var countLocally group
	for i := range charges {
		c := &charges[i]
		refusal, stillRefused := tx.limiter.refusals.lastRefusal(tx.now, c)
		if stillRefused {
			c.Result = refusal
			continue
		}
		c.Result = Result{Unknown: true}
		switch {
		case c.Limit.OnError == CountLocally:
			countLocally = append(countLocally, i)
		case c.Cost > c.Limit.N:
			c.Retry = Never
		case c.Limit.OnError == Deny && !c.Limit.Shadow && c.Cost > 0:
			tx.outcome.Unavailable = true
		}
	}
	tx.noteRefusal(charges)

	subset := countLocally.copyFrom(charges)
	ledger.do(tx.op(), subset, doubt)
	tx.noteRefusal(subset)
	tx.noteMade(subset, madeCharge{local: true, doubt: doubt})
	countLocally.copyBack(subset, charges)
}

// giveBack undoes the charges that were made. The check waits for that only
// until its deadline, which a failing store may have used up. The work goes on after it.
func (tx *transaction) giveBack(charges []Charge) {
	for i := range charges {
		c := &charges[i]
		if c.Stamp != 0 {
			c.Used -= c.Cost
			c.Remaining += c.Cost
			c.Stamp = 0
		}
	}

	limiter, made := tx.limiter, tx.made
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, m := range made {
			limiter.undo(m)
		}
	}()
	select {
	case <-done:
	case <-time.After(time.Until(tx.deadline)):
	}
}

func (l *Limiter) undo(m madeCharge) {
	ledger := l.ledgers[m.charge.Limit.Store]
	if m.local {
		ledger.giveBack(&m.charge, m.doubt)
		return
	}
	// If this fails, the caller stays charged, which errs on the safe side.
	_ = ledger.store.Do(GiveBack, time.Now().Add(MaxWait(l.Timeout)), []Charge{m.charge})
}
