package throttle

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	writeBackEvery = 100 * time.Millisecond
	// writeBacksAtATime is enough to fill a store's batches.
	writeBacksAtATime = 1024
	// scouts is how many counts are tried before all are listed, which would be wasted on a store that is down.
	scouts = 4
	// badRecordPause is how long a count whose stored record is damaged is left alone.
	badRecordPause = Micros(10 * time.Second / time.Microsecond)
)

// KeepWritingBack tells each store what passed while it was away, until ctx ends.
func (l *Limiter) KeepWritingBack(ctx context.Context) {
	var ledgers sync.WaitGroup
	for _, ledger := range l.ledgers {
		ledgers.Go(func() {
			for ctx.Err() == nil {
				time.Sleep(writeBackEvery)
				ledger.writeBackAll(ctx, MaxWait(l.Timeout))
			}
		})
	}
	ledgers.Wait()
}

// WriteBack tries once to tell each store what passed while it was away. A replica calls it before it stops.
func (l *Limiter) WriteBack(ctx context.Context) {
	for _, ledger := range l.ledgers {
		ledger.writeBackAll(ctx, MaxWait(l.Timeout))
	}
}

// Unwritten returns how many counts have charges that their store has not confirmed.
func (l *Limiter) Unwritten() (counts int) {
	for _, ledger := range l.ledgers {
		counts += ledger.unwritten()
	}
	return counts
}

func (l *ledger) unwritten() (counts int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, count := range l.counts {
		if !count.isSettled() {
			counts++
		}
	}
	return counts
}

func (l *ledger) writeBackAll(ctx context.Context, wait time.Duration) {
	if !l.inUse.Load() || !l.writeBackEach(l.someKeys(scouts), wait) {
		return
	}
	for some := range slices.Chunk(l.allKeys(), writeBacksAtATime) {
		if ctx.Err() != nil || !l.writeBackEach(some, wait) {
			return
		}
	}
}

func (l *ledger) someKeys(most int) (keys []Count) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.counts {
		keys = append(keys, key)
		if len(keys) == most {
			break
		}
	}
	return keys
}

func (l *ledger) allKeys() []Count {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.AppendSeq(make([]Count, 0, len(l.counts)), maps.Keys(l.counts))
}

// writeBackEach reports whether it is worth going on. It is, if none failed or
// some were written, since only one node of the store may be down.
func (l *ledger) writeBackEach(keys []Count, wait time.Duration) (goOn bool) {
	deadline := time.Now().Add(wait)
	var failures atomic.Int64
	var calls sync.WaitGroup
	for _, key := range keys {
		calls.Go(func() {
			if l.writeBack(key, deadline) != nil {
				failures.Add(1)
			}
		})
	}
	calls.Wait()
	return failures.Load() < int64(len(keys))
}

// writeBackFirst lets the store decide a request knowing all that its caller passed here.
func (l *ledger) writeBackFirst(charges []Charge, deadline time.Time) error {
	if !l.inUse.Load() {
		return nil
	}
	for i := range charges {
		if err := l.writeBack(charges[i].Count(), deadline); err != nil {
			return err
		}
	}
	return nil
}

// writeBack sends what one count owes. What may have run is never sent again.
func (l *ledger) writeBack(key Count, deadline time.Time) error {
	asked := Now()
	count, charges := l.beginWriteBack(key, asked)
	if count == nil {
		return nil
	}
	err := l.store.Do(WriteBack, deadline, charges)
	if err == nil {
		l.known.note(&charges[0], asked, Now())
	}
	l.endWriteBack(key, count, charges[0].Cost, err)
	return err
}

// beginWriteBack takes what a count owes. It returns nil if there is nothing to send now.
func (l *ledger) beginWriteBack(key Count, now Micros) (*localCount, []Charge) {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := l.counts[key]
	if count == nil || count.writing || now < count.notBefore {
		return nil, nil
	}
	count.settleDoubts(now)
	l.save(key, count)
	// What has expired here would have expired in the store too.
	used := count.used(now)
	if used == 0 {
		l.drop(key)
		return nil, nil
	}
	if count.isSettled() && !count.inHandover(now) {
		if count.handoverEnds == 0 {
			// No write-back has succeeded, so the store may never hear of this. It must still count in the next outage.
			l.known.note(count.asWhole(key.Caller, now), 0, now)
		}
		l.drop(key)
		return nil, nil
	}
	cost := min(count.owed, used)
	if cost == 0 {
		return nil, nil
	}
	count.owed = 0
	count.writing = true
	return count, []Charge{{Limit: count.limit, Caller: key.Caller, Cost: cost}}
}

func (l *ledger) endWriteBack(key Count, count *localCount, cost int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	count.writing = false
	if l.counts[key] != count {
		return // it was reset or evicted meanwhile
	}
	now := Now()
	if err == nil {
		count.beginHandover(now)
		if count.isSettled() && !count.inHandover(now) {
			l.drop(key)
		}
		return
	}
	count.handoverEnds = 0
	count.owe(cost, doubtOf(err), now)
	l.save(key, count)
	if errors.Is(err, ErrBadRecord) {
		count.notBefore = now + badRecordPause
	}
}

// doubtOf returns nil if err shows that its step did not happen.
func doubtOf(err error) *DoubtError {
	doubt, _ := errors.AsType[*DoubtError](err)
	return doubt
}
