package override

import (
	"cmp"
	"slices"
	"time"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// keepEnded is how long an override is remembered after it was removed or has
// expired. For that long, no older value can take its place.
const keepEnded = throttle.Micros(7 * 24 * time.Hour / time.Microsecond)

// entry is one change to a caller's override of one scope. Of two entries for
// the same caller and scope the newer wins, in whichever order they arrive.
type entry struct {
	caller scope.Caller
	scope  string
	// rates is empty for a removal. Only the first is enforced, but all are kept.
	rates     []throttle.Rate
	expires   throttle.Micros // 0 if it never does
	timestamp throttle.Micros
}

func entryOf(o scope.Override, timestamp throttle.Micros) entry {
	return entry{caller: o.Caller, scope: o.Scope, rates: []throttle.Rate{o.Rate}, expires: o.Expires, timestamp: timestamp}
}

// override must not be called on a removal.
func (e entry) override() scope.Override {
	return scope.Override{Caller: e.caller, Scope: e.scope, Rate: e.rates[0], Expires: e.expires}
}

func (e entry) isRemoval() bool { return len(e.rates) == 0 }

func (e entry) inForce(now throttle.Micros) bool {
	expired := e.expires != 0 && e.expires <= now
	return !e.isRemoval() && !expired
}

// obsolete reports whether the entry ended so long ago that it can be forgotten.
func (e entry) obsolete(now throttle.Micros) bool {
	ended := max(e.timestamp, e.expires)
	return !e.inForce(now) && now-ended > keepEnded
}

// newerThan goes by the timestamps. The contents break a tie, so that every
// replica picks the same winner.
func (e entry) newerThan(other entry) bool {
	order := cmp.Or(
		cmp.Compare(e.timestamp, other.timestamp),
		slices.CompareFunc(e.rates, other.rates, compareRates),
		cmp.Compare(e.expires, other.expires),
		cmp.Compare(e.caller.Value, other.caller.Value), // a secret and its digest are one caller
	)
	return order > 0
}

func compareRates(a, b throttle.Rate) int {
	return cmp.Or(cmp.Compare(a.N, b.N), cmp.Compare(a.Period, b.Period))
}
