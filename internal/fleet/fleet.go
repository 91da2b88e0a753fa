// Package fleet lets the replicas that share a store know of each other. Each
// sends a heartbeat to the default store, and learns how many do.
package fleet

import (
	"context"
	"crypto/rand"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	// rollName is where the store keeps the replicas. Its number is the version of that format.
	rollName  = "1:replicas"
	beatEvery = time.Second
	// beatLasts is how long after its last heartbeat a replica counts as gone.
	beatLasts = 3 * time.Second
	// beatsRemembered covers the time that a store which has come back empty needs to hear from everyone.
	beatsRemembered = 3
)

// Roll is a store that can list replicas.
type Roll interface {
	// Heartbeat lists replica under name for so long, by the store's clock. It returns how many are listed.
	Heartbeat(ctx context.Context, name, replica string, lasts time.Duration) (live int, err error)
}

// Member is this replica's place in the fleet.
type Member struct {
	roll Roll
	log  *zap.Logger
	id   string
	size atomic.Int64

	// Only Run's goroutine uses these.
	recent  [beatsRemembered]int
	beats   int
	failing bool
}

// NewMember returns a replica that takes itself to be alone. roll is nil if the store is not shared.
func NewMember(roll Roll, log *zap.Logger) *Member {
	m := &Member{roll: roll, log: log, id: rand.Text()}
	m.size.Store(1)
	return m
}

// Size returns how many replicas there are, this one included. While the store
// is away, it stays what it was when the store went.
func (m *Member) Size() int { return int(m.size.Load()) }

// Run sends heartbeats until ctx ends. Then it takes this replica off the roll.
func (m *Member) Run(ctx context.Context) {
	if m.roll == nil {
		return
	}
	ticker := time.NewTicker(beatEvery)
	defer ticker.Stop()
	for {
		m.beat(ctx)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			// If this fails, the replica soon counts as gone all the same.
			_, _ = m.send(context.WithoutCancel(ctx), 0)
			return
		}
	}
}

func (m *Member) beat(ctx context.Context) {
	live, err := m.send(ctx, beatLasts)
	if err != nil && !m.failing && ctx.Err() == nil {
		m.log.Warn("the heartbeat fails, so this replica goes by the number of replicas that it last saw",
			zap.Int("replicas", m.Size()), zap.Error(err))
	}
	m.failing = err != nil
	if err != nil {
		return
	}
	m.recent[m.beats%beatsRemembered] = live
	m.beats++
	m.size.Store(int64(slices.Max(m.recent[:])))
}

func (m *Member) send(ctx context.Context, lasts time.Duration) (live int, err error) {
	ctx, cancel := context.WithTimeout(ctx, beatEvery)
	defer cancel()
	return m.roll.Heartbeat(ctx, rollName, m.id, lasts)
}
