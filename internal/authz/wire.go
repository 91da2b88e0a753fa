package authz

import (
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Decoding a whole CheckRequest costs more than all the rest of a check; see
// BenchmarkStockDecoder. So this package reads and writes protobuf's wire format
// itself. A fuzz test checks that it reads the same as the stock decoder.

// message is a protobuf message in wire format. It is nil if it is absent.
type message []byte

// fields walks over the fields of a message.
type fields struct {
	rest      message
	malformed bool

	// The field in hand.
	number  protowire.Number
	kind    protowire.Type
	content message // without its length, if it has one
}

// next moves to the next field, and reports whether there is one.
func (f *fields) next() bool {
	rest := f.rest
	if len(rest) == 0 {
		return false
	}
	if isShortField(rest) {
		end := 2 + int(rest[1])
		f.number = protowire.Number(rest[0] >> 3)
		f.kind = protowire.BytesType
		f.content = rest[2:end]
		f.rest = rest[end:]
		return true
	}
	f.malformed = !f.readAnyField()
	return !f.malformed
}

// isShortField reports whether m starts with a string or a message whose tag and
// length are one byte each. Nearly every field is such.
func isShortField(m message) bool {
	const continues, kindMask = 0x80, 0x07
	if len(m) < 2 || m[0]&(continues|kindMask) != byte(protowire.BytesType) {
		return false
	}
	return m[0]>>3 > 0 && m[1] < continues && 2+int(m[1]) <= len(m)
}

func (f *fields) readAnyField() (ok bool) {
	number, kind, tagSize := protowire.ConsumeTag(f.rest)
	if tagSize < 0 {
		return false
	}
	value := f.rest[tagSize:]
	size := protowire.ConsumeFieldValue(number, kind, value)
	if size < 0 {
		return false
	}
	f.number = number
	f.kind = kind
	f.content = value[:size]
	if kind == protowire.BytesType {
		f.content, _ = protowire.ConsumeBytes(value)
	}
	f.rest = value[size:]
	return true
}

// nextBytes moves to the next string, bytes or message field.
func (f *fields) nextBytes() bool {
	for f.next() {
		if f.kind == protowire.BytesType {
			return true
		}
	}
	return false
}

// field returns the string, bytes or message field with that number.
func (m message) field(number protowire.Number) message {
	f := fields{rest: m}
	for f.nextBytes() {
		if f.number == number {
			return f.content
		}
	}
	return nil
}

// entries yields the keys and values of the map field with that number.
func (m message) entries(number protowire.Number) iter.Seq2[message, message] {
	return func(yield func(key, value message) bool) {
		f := fields{rest: m}
		for f.nextBytes() {
			if f.number == number && !yield(f.content.field(entryKey), f.content.field(entryValue)) {
				return
			}
		}
	}
}

// hasKey reports whether a map's entry, or a header, has that key.
func (m message) hasKey(key string) bool {
	// The key comes first and is short, so its length mostly settles it.
	const keyTag = byte(entryKey<<3) | byte(protowire.BytesType)
	if len(m) >= 2 && m[0] == keyTag && m[1] < 0x80 && int(m[1]) != len(key) {
		return false
	}
	return string(m.field(entryKey)) == key
}

// entry returns the value for key in the map field with that number.
func (m message) entry(number protowire.Number, key string) message {
	f := fields{rest: m}
	for f.nextBytes() {
		if f.number == number && f.content.hasKey(key) {
			return f.content.field(entryValue)
		}
	}
	return nil
}

// writer appends a message.
type writer []byte

// open starts a field whose content follows, and leaves one byte for its
// length. It returns where the content starts, which close needs.
func (w *writer) open(number protowire.Number) int {
	*w = protowire.AppendTag(*w, number, protowire.BytesType)
	*w = append(*w, 0)
	return len(*w)
}

// close fills in the length of the content that begins at start.
func (w *writer) close(start int) {
	size := len(*w) - start
	if size < 0x80 {
		(*w)[start-1] = byte(size)
		return
	}
	length := protowire.AppendVarint(make([]byte, 0, 10), uint64(size))
	*w = slices.Replace(*w, start-1, start, length...)
}

func (w *writer) text(number protowire.Number, text string) {
	*w = protowire.AppendTag(*w, number, protowire.BytesType)
	*w = protowire.AppendString(*w, text)
}

func (w *writer) bytes(number protowire.Number, content []byte) {
	*w = protowire.AppendTag(*w, number, protowire.BytesType)
	*w = protowire.AppendBytes(*w, content)
}

func (w *writer) varint(number protowire.Number, value uint64) {
	*w = protowire.AppendTag(*w, number, protowire.VarintType)
	*w = protowire.AppendVarint(*w, value)
}
