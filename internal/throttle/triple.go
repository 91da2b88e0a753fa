package throttle

import (
	"encoding/binary"
	"math"
)

// tripleSize is the size of allowance and calendar records: three big-endian
// doubles, which are the numbers that Redis's Lua has.
const tripleSize = 24

func (r Record) triple() (a, b, c float64) {
	at := func(i int) float64 { return math.Float64frombits(binary.BigEndian.Uint64(r[i*8:])) }
	return at(0), at(1), at(2)
}

func (r Record) withTriple(a, b, c float64) Record {
	r = r[:0]
	for _, number := range [...]float64{a, b, c} {
		r = binary.BigEndian.AppendUint64(r, math.Float64bits(number))
	}
	return r
}

// isTriple reports whether r is an amount between two numbers that a double holds exactly. NaN is none.
func (r Record) isTriple() bool {
	if len(r) != tripleSize {
		return false
	}
	first, amount, third := r.triple()
	return first >= 0 && first <= 1<<53 && amount >= 0 && amount <= MaxN && third >= 0 && third <= 1<<53
}
