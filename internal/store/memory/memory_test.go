package memory_test

import (
	"testing"
	"time"

	"extauthz/internal/store/memory"
	"extauthz/internal/store/storetest"
	"extauthz/internal/symptom"
	"extauthz/internal/throttle"
	"extauthz/test/rig"
)

func TestConformance(t *testing.T) {
	clock := new(storetest.Clock)
	storetest.Run(t, storetest.Subject{Store: memory.New(memory.DefaultMaxBytes, clock.Now, storetest.Options().Symptoms), Clock: clock, Forgets: true})
}

func passes(t *testing.T, store throttle.Store, limit *throttle.Limit, caller throttle.Digest) bool {
	charges := []throttle.Charge{{Limit: limit, Caller: caller, Cost: 1}}
	if err := store.Do(throttle.Take, time.Time{}, charges); err != nil {
		t.Fatal(err)
	}
	return charges[0].Retry == 0
}

func TestAMillionOneOffCallersStayInBoundsAndFreeNobody(t *testing.T) {
	const bound = 16_000_000
	before := rig.LiveHeap()
	store, limit := memory.New(bound, new(storetest.Clock).Now, storetest.Options().Symptoms), storetest.Limit(throttle.Limit{}, "3/hour")
	full := storetest.NewCaller()
	for range 3 {
		passes(t, store, limit, full)
	}
	for i := range 1_000_000 {
		if !passes(t, store, limit, throttle.Digest{1, byte(i), byte(i >> 8), byte(i >> 16)}) {
			t.Fatalf("newcomer %d was refused", i)
		}
	}
	if grown := rig.LiveHeap() - before; grown > bound*11/10 {
		t.Errorf("the heap grew by %d bytes, for a bound of %d", grown, bound)
	}
	if passes(t, store, limit, full) {
		t.Error("the caller at the limit was forgotten")
	}
}

func TestNewcomersShareACountWhileOnlyFullOnesRemain(t *testing.T) {
	clock, symptoms := new(storetest.Clock), storetest.Options().Symptoms
	store, limit := memory.New(10_000, clock.Now, symptoms), storetest.Limit(throttle.Limit{}, "1/min")
	var admitted []throttle.Digest
	for range 200 {
		if caller := storetest.NewCaller(); passes(t, store, limit, caller) {
			admitted = append(admitted, caller)
		}
	}
	if len(admitted) < 30 || len(admitted) > 60 || symptoms.Count(symptom.MemoryFull) == 0 || symptoms.Count(symptom.MemoryEvicts) != 0 {
		t.Fatalf("%d passed, with %d overflows and %d evictions", len(admitted), symptoms.Count(symptom.MemoryFull), symptoms.Count(symptom.MemoryEvicts))
	}
	for _, caller := range admitted {
		if passes(t, store, limit, caller) {
			t.Fatal("a full count was forgotten")
		}
	}
	clock.Set(time.Minute)
	for range 20 {
		if !passes(t, store, limit, storetest.NewCaller()) {
			t.Fatal("expired counts did not make room")
		}
	}
}

func TestAChargeOnTheSharedCountIsGivenBack(t *testing.T) {
	store := memory.New(10_000, new(storetest.Clock).Now, storetest.Options().Symptoms)
	limit := storetest.Limit(throttle.Limit{}, "1/min")
	var last throttle.Charge
	for !last.Shared {
		last = storetest.Do(t, store, throttle.Take, throttle.Charge{Limit: limit, Caller: storetest.NewCaller(), Cost: 1})[0]
	}
	storetest.Do(t, store, throttle.GiveBack, last)
	if !passes(t, store, limit, storetest.NewCaller()) {
		t.Error("the next newcomer was refused")
	}
}
