package kv

import (
	"bytes"
	"context"

	"extauthz/internal/throttle"
)

// storageFormatByte starts every named value. What follows has a version of its own.
const storageFormatByte = 1

// These methods make a store whose back end evicts nothing an override.Storage.

// Load returns the bytes of that name, or nil.
func (s *Store) Load(ctx context.Context, name string) (value []byte, err error) {
	err = s.swapNamed(ctx, name, func(_ *Cell, found []byte) { value = found })
	return value, err
}

// Replace writes value only if the name has old.
func (s *Store) Replace(ctx context.Context, name string, old, value []byte) (replaced bool, err error) {
	err = s.swapNamed(ctx, name, func(cell *Cell, found []byte) {
		replaced = bytes.Equal(found, old)
		cell.Value, cell.Expires, cell.Changed = append([]byte{storageFormatByte}, value...), throttle.Never, replaced
	})
	return replaced, err
}

// Drop empties the bytes of that name, and leaves their row to the next sweep.
func (s *Store) Drop(ctx context.Context, name string) error {
	return s.swapNamed(ctx, name, func(cell *Cell, _ []byte) { cell.Value, cell.Changed = []byte{storageFormatByte}, true })
}

func (s *Store) swapNamed(ctx context.Context, name string, change func(cell *Cell, found []byte)) error {
	cell := &Cell{Key: s.prefix + ":" + name}
	return s.nodes[0].Swap(ctx, []*Cell{cell}, func(throttle.Micros) {
		if len(cell.Value) > 1 {
			change(cell, cell.Value[1:])
		} else {
			change(cell, nil)
		}
	})
}
