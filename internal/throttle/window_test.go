package throttle_test

import (
	"math/rand/v2"
	"testing"

	"extauthz/internal/store/storetest"
	"extauthz/internal/throttle"
)

// naiveWindow is the definition of the window: a timestamp for each unit of cost.
type naiveWindow struct{ stamps []throttle.Micros }

func (w *naiveWindow) take(l *throttle.Limit, now throttle.Micros, cost int64) (left int64, retry, reset throttle.Micros) {
	period := l.Period.Length()
	for len(w.stamps) > 0 && w.stamps[0] <= now-period {
		w.stamps = w.stamps[1:]
	}
	switch excess := int64(len(w.stamps)) + cost - l.N; {
	case cost > l.N:
		retry = throttle.Never
	case excess > 0 && cost > 0:
		retry = w.stamps[excess-1] + period - now
	default:
		for range cost {
			w.stamps = append(w.stamps, now)
		}
	}
	if len(w.stamps) > 0 {
		reset = w.stamps[len(w.stamps)-1] + period - now
	}
	return max(l.N-int64(len(w.stamps)), 0), retry, reset
}

func take(l *throttle.Limit, record *throttle.Record, now throttle.Micros, cost int64) throttle.Result {
	charges, records := []throttle.Charge{{Limit: l, Cost: cost}}, []throttle.Record{*record}
	_, _ = throttle.Apply(throttle.Take, charges, records, now)
	*record = records[0]
	return charges[0].Result
}

func TestWindowAgreesWithItsDefinition(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 2))
		var naive naiveWindow
		var record throttle.Record
		now := storetest.Start
		for step := range 1000 {
			limit, _ := throttle.Limit{}.WithRate(throttle.Rate{N: 20 + random.Int64N(3)*int64(seed), Period: throttle.Second})
			now += throttle.Micros(random.Int64N(5) * random.Int64N(3) * 12_500 * (1 + random.Int64N(100)/99*20))
			cost := random.Int64N(4) * (1 + random.Int64N(20)/19*9)
			left, retry, reset := naive.take(limit, now, cost)
			if got := take(limit, &record, now, cost); got.Remaining != left || got.Retry != retry || got.Reset != reset {
				t.Fatalf("seed %d, step %d: got %+v; want left %d, retry %d, reset %d", seed, step, got, left, retry, reset)
			}
		}
	}
}

func TestALargeWindowIsBoundedAndNeverPassesTooMany(t *testing.T) {
	limit := storetest.Limit(throttle.Limit{}, "50_000/10s")
	const slice = 1000
	var record throttle.Record
	var passed []throttle.Micros
	for now := storetest.Start; now < storetest.Start+30e6; now += 137 {
		oldest := throttle.Micros(0)
		if len(passed) >= 50_000 {
			oldest = passed[len(passed)-50_000]
		}
		switch result := take(limit, &record, now, 1); {
		case result.Retry == 0 && oldest > now-10e6:
			t.Fatalf("request %d is one too many", len(passed))
		case result.Retry == 0:
			passed = append(passed, now)
		case oldest+slice <= now-10e6:
			t.Fatalf("room is more than a slice late after request %d", len(passed))
		}
		if len(record) > 10_002*12 {
			t.Fatalf("the record has grown to %d bytes", len(record))
		}
	}
}

func TestAnAllowancePassesAtThePromisedTimeAndNoSooner(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 3))
		rate := throttle.Rate{N: 1 + random.Int64N(1<<random.IntN(39)), Period: throttle.Period(1 + random.Int64N(1<<random.IntN(24)))}
		limit, _ := throttle.Limit{Algorithm: throttle.Allowance}.WithRate(rate)
		var record throttle.Record
		now := storetest.Start
		for range 50 {
			cost := 1 + random.Int64N(rate.N)
			if retry := take(limit, &record, now, cost).Retry; retry > 0 {
				now += retry
				if take(limit, &record, now-1, cost).Retry != 1 || take(limit, &record, now, cost).Retry != 0 {
					t.Fatalf("seed %d: cost %d under %v does not pass after exactly %d microseconds", seed, cost, rate, retry)
				}
			}
		}
	}
}

func FuzzRecordsNeverPanic(f *testing.F) {
	f.Add(make([]byte, 24), uint8(0), int64(1))
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x0e\xaf\xd7\x00\x00\x00\x00\x00\x00\x00\x00\x05"), uint8(0), int64(3))
	f.Fuzz(func(t *testing.T, bytes []byte, algorithm uint8, cost int64) {
		limit := storetest.Limit(throttle.Limit{Algorithm: throttle.Window + throttle.Algorithm(algorithm%3)}, "5/week")
		if record := throttle.Record(bytes); limit.CanRead(record) && cost >= 0 {
			if result := take(limit, &record, storetest.Start, cost); result.Remaining < 0 || result.Remaining > 5 {
				t.Fatalf("%d of 5 remain", result.Remaining)
			}
		}
	})
}
