package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"extauthz/internal/engine"
	"extauthz/internal/policyfile"
	"extauthz/internal/scope"
	"extauthz/internal/store/memory"
	"extauthz/internal/symptom"
	"extauthz/internal/throttle"
)

// faultyStore is a memory store that can fail, or hang until its deadline.
type faultyStore struct {
	throttle.Store
	fails, hangs bool
}

func (s *faultyStore) Do(op throttle.Op, deadline time.Time, charges []throttle.Charge) error {
	if s.hangs {
		time.Sleep(time.Until(deadline))
	}
	if s.fails || s.hangs {
		return errors.New("down")
	}
	return s.Store.Do(op, deadline, charges)
}

type fixture struct {
	*testing.T
	*engine.Engine
	store *faultyStore
}

func parse(t *testing.T, text string) *scope.Policy {
	t.Helper()
	policy, problems := policyfile.Parse("policy.yaml", []byte("identity: {user: {claim: sub}}\n"+text))
	if policy == nil {
		t.Fatal(problems)
	}
	return policy
}

func newFixture(t *testing.T, policy string) fixture {
	t.Helper()
	symptoms := symptom.NewReporter(zap.NewNop())
	store := &faultyStore{Store: memory.New(1<<20, throttle.Now, symptoms)}
	limiter := throttle.NewLimiter(throttle.Config{
		Stores:  map[string]throttle.Store{throttle.DefaultStore: store},
		Timeout: time.Second,
	})
	return fixture{t, engine.New(parse(t, policy), engine.Config{Limiter: limiter, Symptoms: symptoms}), store}
}

func alice() *scope.Described {
	return &scope.Described{From: "192.0.2.1", Claims: map[string]string{"sub": "alice"}}
}

// expect checks the request once for each summary: its status, verdict and scope, and the deciding rate.
func (f fixture) expect(req scope.Request, summaries ...string) {
	f.Helper()
	var d engine.Decision
	for _, want := range summaries {
		f.Check(f.Context(), req, &d)
		got := fmt.Sprint(d.Status, " ", d.Verdict, " ", d.Scope)
		if d.Deciding != nil && d.Headers != 0 {
			got += " " + d.Deciding.Limit.String()
		}
		if got != want {
			f.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestTheTightestLimitDecides(t *testing.T) {
	f := newFixture(t, "default: a\nalways: b\nscopes: {a: [5/min, 2/hour], b: 2/day}")
	f.expect(alice(), "200 allowed a 2/day", "200 allowed a 2/day", "429 refused b 2/day")
}

func TestAShadowLimitOnlyReports(t *testing.T) {
	f := newFixture(t, "default: [a, trial]\nscopes: {a: 9/hour, trial: {rate: 1/hour, shadow: true}}")
	f.expect(alice(), "200 allowed a 9/hour", "200 shadow-refused trial 9/hour")
}

func TestShadowModePassesEverythingAndSendsNoHeaders(t *testing.T) {
	f := newFixture(t, "default: a\nscopes: {a: 1/hour}")
	f.Shadow = true
	f.expect(alice(), "200 allowed a", "200 shadow-refused a")
	f.expect(&scope.Described{Resource: "/;x/y"}, "200 shadow-refused none")
}

func TestAFailingStoreIsADegradedVerdict(t *testing.T) {
	for onError, want := range map[string]string{"local": "200 degraded a 1/hour", "allow": "200 degraded a", "deny": "503 degraded a"} {
		f := newFixture(t, "default: a\nscopes: {a: 1/hour}\non_store_error: "+onError)
		f.store.fails = true
		f.expect(alice(), want)
	}
}

func TestAStoreGetsHalfOfTheProxysDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "default: a\nscopes: {a: 1/hour}")
		f.store.hangs = true
		for proxyWaits, want := range map[time.Duration]time.Duration{200 * time.Millisecond: 100 * time.Millisecond, time.Hour: 2 * time.Second} {
			ctx, cancel := context.WithTimeout(t.Context(), proxyWaits)
			start := time.Now()
			f.Check(ctx, alice(), new(engine.Decision))
			cancel()
			if took := time.Since(start); took != want {
				t.Errorf("with a deadline of %v, the check took %v, want %v", proxyWaits, took, want)
			}
		}
	})
}

func TestCountsOutliveAChangeOfPolicy(t *testing.T) {
	f := newFixture(t, "default: a\nscopes: {a: 1/hour}")
	f.expect(alice(), "200 allowed a 1/hour", "429 refused a 1/hour")
	f.SetPolicy(parse(t, "default: a\nscopes: {a: 2/hour}"))
	f.expect(alice(), "200 allowed a 2/hour", "429 refused a 2/hour")
}

type observerFunc func(*engine.Decision)

func (f observerFunc) Decided(_ context.Context, d *engine.Decision) { f(d) }

type panickingRequest struct{ *scope.Described }

func (panickingRequest) Peer() string { panic("a bug") }

func TestPanicsAreContained(t *testing.T) {
	f := newFixture(t, "default: a\nscopes: {a: 1/hour}")
	var seen []string
	f.Observers = []engine.Observer{
		observerFunc(func(*engine.Decision) { panic("a bug") }),
		observerFunc(func(d *engine.Decision) { seen = append(seen, d.Verdict.String()) }),
	}

	f.expect(panickingRequest{alice()}, "500 refused none")
	f.expect(alice(), "200 allowed a 1/hour")

	if got, panics := strings.Join(seen, " "), f.Symptoms.Count(symptom.Panic); got != "refused allowed" || panics != 3 {
		t.Errorf("the second observer saw %q, and %d panics were reported", got, panics)
	}
}

func TestAnIdentityThatNoRequestHasIsReportedUntilOneHasIt(t *testing.T) {
	f := newFixture(t, "default: a\nscopes: {a: {rate: unlimited, by: address}}")
	reportsAfter := func(req scope.Request) uint64 {
		for range 250 {
			f.expect(req, "200 allowed a")
		}
		return f.Symptoms.Count(symptom.IdentityNeverSet)
	}
	anonymous := &scope.Described{From: "192.0.2.1"}

	before := reportsAfter(anonymous)
	reportsAfter(alice())

	if after := reportsAfter(anonymous); before == 0 || after != before {
		t.Errorf("there were %d reports before a user came, and %d after", before, after)
	}
}

func TestUsageSpendsNothingAndResetSparesSharedCounts(t *testing.T) {
	f := newFixture(t, "default: a\nscopes: {a: [3/hour, {rate: 9/hour, by: all}]}")
	f.expect(alice(), "200 allowed a 3/hour", "200 allowed a 3/hour")
	who := engine.Who{Caller: []string{"user=alice"}}
	used := func() string {
		usage, err := f.Usage(who)
		return fmt.Sprint(usage.Counts[0].Used, usage.Counts[1].Used, err)
	}

	if first, second := used(), used(); first != "2 2 <nil>" || second != first {
		t.Errorf("usage says %s, and then %s", first, second)
	}
	if cleared, err := f.Reset(who); err != nil || fmt.Sprint(cleared.Scopes) != "[a]" || used() != "0 2 <nil>" {
		t.Errorf("a reset cleared %v (%v), and leaves %s", cleared.Scopes, err, used())
	}
	f.store.fails = true
	if _, err := f.Usage(who); !errors.Is(err, engine.ErrStore) {
		t.Errorf("with a failing store: %v", err)
	}
}
