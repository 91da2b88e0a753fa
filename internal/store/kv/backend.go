package kv

import (
	"context"

	"extauthz/internal/store/batch"
	"extauthz/internal/throttle"
)

// Backend is a database that stores bytes by key. It knows nothing about limits.
type Backend interface {
	// Swap reads the cells' values, calls change once with the store's time,
	// and writes the cells that change has marked as Changed. It never overwrites
	// a value that was written after its read. The cells are sorted by key.
	Swap(ctx context.Context, cells []*Cell, change func(now throttle.Micros)) error
	// Upkeep is called at the start and then every minute, for work such as dropping expired values.
	Upkeep(ctx context.Context) error
	// Atomicity is AnyCounts if all the writes of a Swap are one atomic step, and OneCount otherwise.
	Atomicity() throttle.Atomicity
	Close() error
}

// Cell is one key and its value, as a Swap reads and writes them.
type Cell struct {
	Key     string
	Value   []byte // nil if the key does not exist
	Changed bool
	// Expires is when a changed value may be dropped.
	Expires throttle.Micros
	// Lost says that the write failed because another replica wrote first. Only a
	// back end whose Atomicity is OneCount sets it. The Store then swaps this cell again.
	Lost bool
}

// Node is a back end's server.
type Node struct {
	Name string
	Backend
}

// Connect opens a back end's nodes. It succeeds even if their servers are down.
type Connect func(batch.Options) ([]Node, error)

// Open returns the store on the back end.
func (c Connect) Open(options batch.Options) (throttle.Store, error) {
	nodes, err := c(options)
	if err != nil {
		return nil, err
	}
	return New(options, nodes...), nil
}
