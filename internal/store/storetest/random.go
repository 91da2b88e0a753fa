package storetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"extauthz/internal/throttle"
)

// agreesWithApply plays seeded random timelines on the store and on the Go
// algorithms, with mixed costs, changes of N and steps of the clock, and
// demands the same answers to the microsecond.
func (s Subject) agreesWithApply(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { s.playRandom(t, seed, 0, !s.Forgets) })
	}
}

// playRandom plays one timeline, which begins so long after Start.
func (s Subject) playRandom(t *testing.T, seed uint64, begin time.Duration, mayStepBack bool) {
	g := newGenerator(seed, s.Store.Atomicity() == throttle.OneCount)
	records := map[throttle.Count]throttle.Record{}
	var made []throttle.Charge
	for i := range 250 {
		s.Clock.Set(begin + g.tick(mayStepBack))
		op, charges := g.operation(&made)
		want := applyTo(records, op, charges, s.Clock.Now())
		for j, got := range Do(t, s.Store, op, charges...) {
			if op != giveBack && op != reset && got.Result != want[j].Result {
				t.Fatalf("step %d, operation %d, cost %d on %s at %s:\n got %+v\nwant %+v",
					i, op, got.Cost, got.Limit.Name(), got.Limit.Rate, got.Result, want[j].Result)
			}
			if op == throttle.Take && got.Stamp != 0 {
				if made = append(made, got); s.Charged != nil {
					s.Charged(t, &got)
				}
			}
		}
	}
}

func applyTo(all map[throttle.Count]throttle.Record, op throttle.Op, charges []throttle.Charge, now throttle.Micros) []throttle.Charge {
	charges = slices.Clone(charges)
	records := make([]throttle.Record, len(charges))
	for i := range charges {
		records[i] = all[charges[i].Count()]
	}
	_, _ = throttle.Apply(op, charges, records, now) // every op here is known
	for i := range charges {
		all[charges[i].Count()] = records[i]
	}
	return charges
}

// generator makes one caller's random timeline.
type generator struct {
	*rand.Rand
	caller    throttle.Digest
	single    bool
	period    throttle.Period
	n         int64
	now       time.Duration
	templates []throttle.Limit
}

func newGenerator(seed uint64, single bool) *generator {
	periods := []throttle.Period{throttle.Second, throttle.Minute, throttle.Day, throttle.Week, throttle.Month, throttle.Hour}
	return &generator{
		Rand: rand.New(rand.NewPCG(seed, 1)), caller: NewCaller(), single: single,
		period: periods[seed%6], n: []int64{8, 60, 30_000, throttle.MaxN}[(seed+seed/6)%4],
		templates: []throttle.Limit{{Algorithm: window}, {Algorithm: allowance}, {Algorithm: calendar}, {Algorithm: window, Shadow: true}},
	}
}

func (g *generator) tick(mayStepBack bool) time.Duration {
	period := time.Duration(g.period.Length()) * time.Microsecond
	switch chance := g.IntN(100); {
	case chance < 15:
	case chance < 20:
		g.now += period / 4 // lands exactly on the edges of earlier entries
	case chance < 23:
		g.now += time.Duration(g.Int64N(int64(2 * period)))
	case chance < 26 && mayStepBack:
		g.now -= time.Duration(g.Int64N(int64(period))) * 3 / 2
	default:
		g.now += time.Duration(g.Int64N(int64(period / 40)))
	}
	return g.now
}

func (g *generator) operation(made *[]throttle.Charge) (throttle.Op, []throttle.Charge) {
	chance := g.IntN(100)
	if chance < 12 && len(*made) > 0 {
		at := max(len(*made)-1-g.IntN(8), 0)
		one := (*made)[at]
		*made = slices.Delete(*made, at, at+1)
		return giveBack, []throttle.Charge{one}
	}
	count := 1
	if !g.single {
		count += g.IntN(len(g.templates))
	}
	var charges []throttle.Charge
	for _, at := range g.Perm(len(g.templates))[:count] {
		charges = append(charges, g.charge(g.templates[at]))
	}
	switch {
	case chance == 99:
		return reset, charges
	case chance >= 95:
		return throttle.WriteBack, charges
	case chance >= 86:
		return peek, charges
	}
	return throttle.Take, charges
}

func (g *generator) charge(template throttle.Limit) throttle.Charge {
	rate := throttle.Rate{N: g.n, Period: g.period}
	if g.IntN(10) == 0 {
		rate.N = g.Int64N(g.n + 1)
	}
	if rate.Period == throttle.Month && template.Algorithm != calendar {
		rate.Period = 31 * throttle.Day
	}
	cost := 1 + g.Int64N(g.n/20+1)
	if g.IntN(8) == 0 {
		cost = g.Int64N(min(g.n+2, throttle.MaxN))
	}
	return throttle.Charge{Limit: Limit(template, rate.String()), Caller: g.caller, Cost: cost}
}
