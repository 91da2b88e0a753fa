package kv

import (
	"context"

	"extauthz/internal/store/batch"
	"extauthz/internal/throttle"
)

// Backend keeps bytes.
type Backend interface {
	// Swap reads the cells' values, calls change once with the store's time,
	// and writes those that are then Changed. No other write to a cell comes
	// between. The cells are in the order of their keys.
	Swap(ctx context.Context, cells []*Cell, change func(now throttle.Micros)) error
	// Upkeep is called at the start and then every minute, for work such as dropping expired values.
	Upkeep(ctx context.Context) error
	// Atomicity is AnyCounts if all the writes of a Swap are one atomic step, and else OneCount.
	Atomicity() throttle.Atomicity
	Close() error
}

// Cell is one stored value, on its way through a swap.
type Cell struct {
	Key     string
	Value   []byte // nil if there is none
	Changed bool
	Expires throttle.Micros // of a changed value: when it may be dropped
	// Lost is set by a back end whose Atomicity is OneCount, if another replica
	// wrote first. The layer then swaps this cell again.
	Lost bool
}

// Node is a back end's server.
type Node struct {
	Name string
	Backend
}

// Connect opens a back end's nodes. They need not be up.
type Connect func(batch.Options) ([]Node, error)

// Open returns the store on the back end.
func (c Connect) Open(options batch.Options) (throttle.Store, error) {
	nodes, err := c(options)
	if err != nil {
		return nil, err
	}
	return New(options, nodes...), nil
}
