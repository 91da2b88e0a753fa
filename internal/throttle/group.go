package throttle

import (
	"cmp"
	"slices"
)

// group is the indexes of some of a request's charges.
type group []int

func (g group) copyFrom(charges []Charge) []Charge {
	subset := make([]Charge, len(g))
	for i, index := range g {
		subset[i] = charges[index]
	}
	return subset
}

func (g group) copyBack(subset, charges []Charge) {
	for i, index := range g {
		charges[index] = subset[i]
	}
}

// shareAStep reports whether one atomic step can decide both charges.
func (l *Limiter) shareAStep(a, b *Charge) bool {
	if a.Limit.Store != b.Limit.Store {
		return false
	}
	switch l.Stores[a.Limit.Store].Atomicity() {
	case AnyCounts:
		return true
	case OneCaller:
		return a.Caller == b.Caller
	default:
		return false
	}
}

func neverTogether(_, _ *Charge) bool { return false }

func (l *Limiter) fitsOneStep(charges []Charge) bool {
	if l.alwaysOneStep() {
		return true
	}
	for i := 1; i < len(charges); i++ {
		if !l.shareAStep(&charges[0], &charges[i]) {
			return false
		}
	}
	return true
}

// groupBy splits the charges into groups, and returns the narrowest first. That
// way, a caller who is over their own limit never holds room in a shared one.
//
// The order of the groups does not depend on the order of the charges.
// Otherwise two requests could each hold the room that the other needs.
func groupBy(charges []Charge, together func(a, b *Charge) bool) []group {
	widestFirst := make([]int, len(charges))
	for i := range widestFirst {
		widestFirst[i] = i
	}
	slices.SortFunc(widestFirst, func(i, j int) int {
		return compareWidth(charges[j].Limit, charges[i].Limit)
	})

	// A group is as wide as its widest member, which is the first to join it.
	var groups []group
	for _, i := range widestFirst {
		joins := slices.IndexFunc(groups, func(g group) bool { return together(&charges[g[0]], &charges[i]) })
		if joins < 0 {
			groups = append(groups, group{i})
		} else {
			groups[joins] = append(groups[joins], i)
		}
	}
	slices.Reverse(groups)
	return groups
}

func compareWidth(a, b *Limit) int {
	return cmp.Or(
		cmp.Compare(a.Breadth, b.Breadth),
		cmp.Compare(a.Period.Length(), b.Period.Length()),
		cmp.Compare(a.name, b.name),
	)
}
