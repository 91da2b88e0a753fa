package batch

import (
	"slices"
	"testing"
	"time"

	"extauthz/internal/throttle"
)

// BenchmarkWaiting compares the wait list with the plain way of waiting for
// another goroutine. A whole check takes about 15,000 ns.
func BenchmarkWaiting(b *testing.B) {
	var list waitList
	waitInParallel(b, "wait list", func(calls chan<- *Call, deadline time.Time, charges []throttle.Charge) {
		call := list.add(throttle.Take, deadline, charges)
		calls <- call
		_ = list.await(call, charges)
	})
	waitInParallel(b, "a timer for each call", func(calls chan<- *Call, deadline time.Time, charges []throttle.Charge) {
		call := &Call{Charges: slices.Clone(charges), done: make(chan bool, 1)}
		calls <- call
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		select {
		case <-call.done:
			copy(charges, call.Charges)
		case <-timer.C:
		}
	})
}

func waitInParallel(b *testing.B, name string, wait func(chan<- *Call, time.Time, []throttle.Charge)) {
	b.Run(name, func(b *testing.B) {
		calls := make(chan *Call, 1024)
		defer close(calls)
		go func() {
			for call := range calls {
				call.wake(true)
			}
		}()
		b.SetParallelism(128)
		b.ReportAllocs()
		b.RunParallel(func(pb *testing.PB) {
			charges := make([]throttle.Charge, 1)
			for pb.Next() {
				wait(calls, time.Now().Add(time.Second), charges)
			}
		})
	})
}
