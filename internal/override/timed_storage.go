package override

import (
	"bytes"
	"context"
	"encoding/json"
	"time"
)

// timedStorage gives each call to a Storage a timeout of its own, so that a
// journal of any length can be read.
type timedStorage struct {
	storage Storage
	timeout time.Duration
}

func (s timedStorage) load(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return s.storage.Load(ctx, name)
}

func (s timedStorage) replace(ctx context.Context, name string, old, value []byte) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return s.storage.Replace(ctx, name, old, value)
}

func (s timedStorage) drop(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return s.storage.Drop(ctx, name)
}

func (s timedStorage) loadJSON(ctx context.Context, name string, into any) (found bool, err error) {
	stored, err := s.load(ctx, name)
	if err != nil || stored == nil {
		return false, err
	}
	return true, json.Unmarshal(stored, into)
}

// expect returns errInterrupted if a head is no longer as it was read. A page
// that seems lost may then only have made way for a snapshot.
func (s timedStorage) expect(ctx context.Context, name string, read []byte) error {
	stored, err := s.load(ctx, name)
	if err != nil {
		return err
	}
	if !bytes.Equal(stored, read) {
		return errInterrupted
	}
	return nil
}
