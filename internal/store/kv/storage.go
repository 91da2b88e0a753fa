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
	cell := s.namedCell(name)
	err = s.swapNamed(ctx, cell, func(throttle.Micros) { value = cell.named() })
	return value, err
}

// Replace writes value only if the name has old.
func (s *Store) Replace(ctx context.Context, name string, old, value []byte) (replaced bool, err error) {
	cell := s.namedCell(name)
	err = s.swapNamed(ctx, cell, func(throttle.Micros) {
		replaced = bytes.Equal(cell.named(), old)
		if replaced {
			cell.setNamed(value, throttle.Never)
		}
	})
	return replaced, err
}

// Drop empties the bytes of that name, and leaves their row to the next sweep.
func (s *Store) Drop(ctx context.Context, name string) error {
	cell := s.namedCell(name)
	return s.swapNamed(ctx, cell, func(throttle.Micros) { cell.setNamed(nil, 0) })
}

func (s *Store) namedCell(name string) *Cell { return &Cell{Key: s.prefix + ":" + name} }

// swapNamed uses the first node, so that every replica finds the value.
func (s *Store) swapNamed(ctx context.Context, cell *Cell, change func(now throttle.Micros)) error {
	return s.nodes[0].Swap(ctx, []*Cell{cell}, change)
}

func (c *Cell) named() []byte {
	if len(c.Value) <= 1 {
		return nil
	}
	return c.Value[1:]
}

func (c *Cell) setNamed(value []byte, expires throttle.Micros) {
	c.Value = append([]byte{storageFormatByte}, value...)
	c.Expires = expires
	c.Changed = true
}
