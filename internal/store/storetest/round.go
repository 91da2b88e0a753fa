package storetest

import (
	"testing"
	"time"

	"extauthz/internal/throttle"
)

// roundMoments counts in periods that end on a multiple of 10^8 milliseconds.
// Redis 7.2.0 to 7.2.4 write such a number with an exponent, unless the script
// writes it out itself.
func (s Subject) roundMoments(t *testing.T) {
	for _, date := range []string{"2027-02-26", "2027-07-01", nextRoundFirstOfMonth()} {
		end, err := time.Parse(time.DateOnly, date)
		if err != nil {
			t.Fatal(err)
		}
		// A server expires a record at once if its end has passed by the real clock.
		if time.Until(end) > 2*day {
			t.Run(date, func(t *testing.T) { s.countJustBefore(t, end) })
		}
	}
}

func nextRoundFirstOfMonth() string {
	date := time.UnixMicro(int64(Start)).UTC()
	for date.UnixMilli()%1e8 != 0 {
		date = date.AddDate(0, 1, 0)
	}
	return date.Format(time.DateOnly)
}

func (s Subject) countJustBefore(t *testing.T, end time.Time) {
	untilEnd := end.Sub(time.UnixMicro(int64(Start)))
	at := untilEnd - day
	for _, limit := range []*throttle.Limit{
		Limit(throttle.Limit{Algorithm: calendar}, "3/day"),
		Limit(throttle.Limit{Algorithm: calendar}, "3/month"),
		Limit(throttle.Limit{Algorithm: allowance}, "3/day"),
		Limit(throttle.Limit{Algorithm: window}, "3/100000s"),
	} {
		s.Clock.Set(at)
		charge := throttle.Charge{Limit: limit, Caller: NewCaller(), Cost: 1}
		for want := int64(2); want >= 0; want-- {
			charge = Do(t, s.Store, throttle.Take, charge)[0]
			if charge.Remaining != want {
				t.Fatalf("%s leaves %d, want %d", limit.Name(), charge.Remaining, want)
			}
			if s.Charged != nil {
				s.Charged(t, &charge)
			}
		}
	}
	for seed := range uint64(6) {
		s.playRandom(t, seed, at, false)
	}
}
