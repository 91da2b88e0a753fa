package override

import (
	"encoding/binary"

	"extauthz/internal/throttle"
)

// packed is one caller's entries as a single string. That is smaller than a
// slice of them, and leaves the garbage collector no pointers to follow.
// BenchmarkBytesPerOverride compares the two.
type packed string

func pack(entries []entry) packed {
	b := make([]byte, 0, 128)
	for _, e := range entries {
		b = appendText(b, e.caller.Identity)
		b = appendText(b, e.caller.Value)
		b = appendFlag(b, e.caller.Hidden)
		b = appendText(b, e.scope)
		b = binary.AppendVarint(b, int64(e.expires))
		b = binary.AppendVarint(b, int64(e.timestamp))
		b = binary.AppendVarint(b, int64(len(e.rates)))
		for _, rate := range e.rates {
			b = binary.AppendVarint(b, rate.N)
			b = binary.AppendVarint(b, int64(rate.Period))
		}
	}
	return packed(b)
}

func appendText(b []byte, text string) []byte {
	b = binary.AppendVarint(b, int64(len(text)))
	return append(b, text...)
}

func appendFlag(b []byte, flag bool) []byte {
	if flag {
		return binary.AppendVarint(b, 1)
	}
	return binary.AppendVarint(b, 0)
}

func (p packed) unpack() []entry {
	var entries []entry
	in := unpacker{rest: string(p)}
	for in.rest != "" {
		entries = append(entries, in.entry())
	}
	return entries
}

// unpacker reads fields in the order in which pack wrote them.
type unpacker struct {
	rest string
}

func (u *unpacker) entry() entry {
	var e entry
	e.caller.Identity = u.text()
	e.caller.Value = u.text()
	e.caller.Hidden = u.number() == 1
	e.scope = u.text()
	e.expires = throttle.Micros(u.number())
	e.timestamp = throttle.Micros(u.number())
	e.rates = make([]throttle.Rate, u.number())
	for i := range e.rates {
		e.rates[i].N = u.number()
		e.rates[i].Period = throttle.Period(u.number())
	}
	return e
}

func (u *unpacker) number() int64 {
	longest := min(len(u.rest), binary.MaxVarintLen64)
	number, size := binary.Varint([]byte(u.rest[:longest]))
	u.rest = u.rest[size:]
	return number
}

func (u *unpacker) text() string {
	length := u.number()
	text := u.rest[:length]
	u.rest = u.rest[length:]
	return text
}
