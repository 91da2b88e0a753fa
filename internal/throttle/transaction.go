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
	store  Store
	charge Charge
}

func (tx *transaction) run(charges []Charge) Outcome {
	if tx.limiter.fitsOneStep(charges) {
		tx.send(charges)
	} else {
		tx.sendInTurn(charges, groupBy(charges, tx.limiter.shareAStep))
	}
	if tx.outcome.stopped() && len(tx.made) > 0 {
		tx.giveBack(charges)
	}
	return tx.outcome
}

// send gives charges that one atomic step can decide to their store. It
// reports whether the store did decide them.
func (tx *transaction) send(charges []Charge) (decided bool) {
	err := tx.storeOf(charges).Do(tx.op(), tx.deadline, charges)
	switch {
	case err == nil:
		tx.noteRefusal(charges)
	case errors.Is(err, ErrCrossSlot) && len(charges) > 1:
		tx.sendInTurn(charges, groupBy(charges, neverTogether))
	default:
		tx.fallBack(charges)
	}
	return err == nil
}

func (tx *transaction) storeOf(charges []Charge) Store {
	return tx.limiter.Stores[charges[0].Limit.Store]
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

func (tx *transaction) sendInTurn(charges []Charge, groups []group) {
	for _, g := range groups {
		subset := g.copyFrom(charges)
		if tx.send(subset) {
			tx.noteMade(tx.storeOf(subset), subset)
		}
		g.copyBack(subset, charges)
	}
}

func (tx *transaction) noteMade(store Store, charges []Charge) {
	for _, c := range charges {
		if c.Stamp != 0 {
			tx.made = append(tx.made, madeCharge{store, c})
		}
	}
}

// fallBack answers for a store that failed, as each limit's OnError says.
func (tx *transaction) fallBack(charges []Charge) {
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
	_ = tx.limiter.Local.Do(tx.op(), tx.deadline, subset) // the local store never fails
	tx.noteRefusal(subset)
	tx.noteMade(tx.limiter.Local, subset)
	countLocally.copyBack(subset, charges)
}

// giveBack undoes the charges that were made. The check waits for that only
// until its deadline, which a failing store may have used up. The work goes on after it.
func (tx *transaction) giveBack(charges []Charge) {
	for i := range charges {
		c := &charges[i]
		if c.Stamp != 0 {
			c.Remaining += c.Cost
			c.Stamp = 0
		}
	}

	made := tx.made
	lastMoment := tx.now.Add(tx.limiter.giveBackWithin())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, m := range made {
			// If this fails, the caller stays charged, which errs on the safe side.
			_ = m.store.Do(GiveBack, lastMoment, []Charge{m.charge})
		}
	}()
	select {
	case <-done:
	case <-time.After(time.Until(tx.deadline)):
	}
}
