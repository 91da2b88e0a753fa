package throttle

import (
	"encoding/binary"
	"math"
)

// The records of an allowance and of a calendar are three big-endian doubles,
// since those are the only numbers that Redis's Lua has. The first is the time
// of the last charge, and the second is the amount that is used.
const (
	doublesSize = 3 * 8
	// maxExactDouble is the largest whole number that a double always holds exactly.
	maxExactDouble = 1 << 53
)

func (r Record) double(i int) float64 {
	return math.Float64frombits(binary.BigEndian.Uint64(r[i*8:]))
}

// withDoubles overwrites r.
func (r Record) withDoubles(first, second, third float64) Record {
	r = binary.BigEndian.AppendUint64(r[:0], math.Float64bits(first))
	r = binary.BigEndian.AppendUint64(r, math.Float64bits(second))
	return binary.BigEndian.AppendUint64(r, math.Float64bits(third))
}

// hasThreeDoubles reports whether r is three numbers, each in its range. NaN is in no range.
func (r Record) hasThreeDoubles() bool {
	if len(r) != doublesSize {
		return false
	}
	within := func(i int, most float64) bool { return r.double(i) >= 0 && r.double(i) <= most }
	return within(0, maxExactDouble) && within(1, MaxN) && within(2, maxExactDouble)
}
