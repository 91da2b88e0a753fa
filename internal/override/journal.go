package override

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// On the storage, overrides are a journal: pages of changes that are never
// rewritten, and a head that lists them in order. A change of any size counts
// once the head is replaced, so it is all or nothing, and a replica reads only
// the pages that it has not seen.
const (
	// formatVersion is the version of the journal. It is in the head, and in every name.
	formatVersion = 1
	headName      = "1:overrides"
	// pageSize keeps each read and write from holding up the store's checks.
	pageSize = 2000
)

type head struct {
	Version int      `json:"version"`
	Pages   []string `json:"pages"`

	stored []byte // nil if there is no journal
}

// entry is a change, as it is stored.
type entry struct {
	Identity string          `json:"identity"`
	Value    string          `json:"value"`
	Hidden   bool            `json:"hidden,omitempty"`
	Scope    string          `json:"scope,omitempty"`
	Rate     *throttle.Rate  `json:"rate,omitempty"` // none: remove
	Expires  throttle.Micros `json:"expires,omitempty"`
}

// journal reads and writes the storage, and gives each call a bounded time.
type journal struct {
	storage  Storage
	patience time.Duration
}

func (j journal) load(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, j.patience)
	defer cancel()
	return j.storage.Load(ctx, name)
}

func (j journal) replace(ctx context.Context, name string, old, value []byte) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, j.patience)
	defer cancel()
	return j.storage.Replace(ctx, name, old, value)
}

func (j journal) readHead(ctx context.Context) (h head, err error) {
	if h.stored, err = j.load(ctx, headName); err != nil || h.stored == nil {
		return h, err
	}
	if err = json.Unmarshal(h.stored, &h); h.Version > formatVersion {
		err = fmt.Errorf("the overrides have format %d, and this release knows only %d; upgrade extauthz", h.Version, formatVersion)
	}
	return h, err
}

func (j journal) replaceHead(ctx context.Context, old head, next *head) (bool, error) {
	next.Version = formatVersion
	next.stored, _ = json.Marshal(next) // it has only strings and numbers
	return j.replace(ctx, headName, old.stored, next.stored)
}

// readPage returns nil for a page that is gone.
func (j journal) readPage(ctx context.Context, id string) ([]change, error) {
	stored, err := j.load(ctx, headName+":"+id)
	var entries []entry
	if err == nil && stored != nil {
		err = json.Unmarshal(stored, &entries)
	}
	var changes []change
	for _, e := range entries {
		c := change{scope.Override{Caller: scope.Caller{Identity: e.Identity, Value: e.Value, Hidden: e.Hidden}, Scope: e.Scope, Expires: e.Expires}, e.Rate == nil}
		if !c.remove {
			c.Rate = *e.Rate
		}
		changes = append(changes, c)
	}
	return changes, err
}

// writePages stores changes, which count for nothing until a head lists them.
func (j journal) writePages(ctx context.Context, changes []change) (ids []string, err error) {
	for page := range slices.Chunk(changes, pageSize) {
		entries := make([]entry, len(page))
		for i := range page {
			c := &page[i]
			if entries[i] = (entry{c.Caller.Identity, c.Caller.Value, c.Caller.Hidden, c.Scope, nil, c.Expires}); !c.remove {
				entries[i].Rate = &c.Rate
			}
		}
		encoded, _ := json.Marshal(entries) // it has only strings and numbers
		ids = append(ids, rand.Text()[:16])
		if _, err := j.replace(ctx, headName+":"+ids[len(ids)-1], nil, encoded); err != nil {
			j.dropPages(ctx, ids)
			return nil, err
		}
	}
	return ids, nil
}

// dropPages removes pages that no head lists. One that stays only takes room.
func (j journal) dropPages(ctx context.Context, ids []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), j.patience)
	defer cancel()
	for _, id := range ids {
		_ = j.storage.Drop(ctx, headName+":"+id)
	}
}
