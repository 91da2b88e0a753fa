package override

import (
	"bytes"
	"context"
	"sync"
)

// Storage keeps named bytes for good. nil stands for a name that has none.
type Storage interface {
	Load(ctx context.Context, name string) ([]byte, error)
	// Replace writes value only if the name has old, and reports whether it did.
	Replace(ctx context.Context, name string, old, value []byte) (bool, error)
	Drop(ctx context.Context, name string) error
}

// MemoryStorage is the Storage of a server whose store is memory. Its zero value is empty.
type MemoryStorage struct {
	mu     sync.Mutex
	values map[string][]byte
}

// Load never fails.
func (m *MemoryStorage) Load(_ context.Context, name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[name], nil
}

// Replace never fails.
func (m *MemoryStorage) Replace(_ context.Context, name string, old, value []byte) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !bytes.Equal(m.values[name], old) {
		return false, nil
	}
	if m.values == nil {
		m.values = map[string][]byte{}
	}
	m.values[name] = value
	return true, nil
}

// Drop never fails.
func (m *MemoryStorage) Drop(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, name)
	return nil
}
