package override

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

const (
	// formatVersion is the version of the journal. It is in the head, and in every name.
	formatVersion = 2
	headName      = "2:overrides"
	// defaultPageSize keeps each read and write from holding up the store's checks.
	defaultPageSize = 2000
)

// errInterrupted means that the journal changed under a read or a write, which has to start again.
var errInterrupted = errors.New("the stored overrides kept changing")

// journal is the overrides on the storage: pages of entries that are never
// rewritten, and a head that lists them. A change of any size counts once the
// head is replaced, so it is all or nothing.
type journal struct {
	storage  timedStorage
	pageSize int
}

func newJournal(storage Storage, timeout time.Duration) journal {
	return journal{storage: timedStorage{storage, timeout}, pageSize: defaultPageSize}
}

// storedEntry is an entry as a page has it.
type storedEntry struct {
	Identity  string          `json:"identity"`
	Value     string          `json:"value"`
	Hidden    bool            `json:"hidden,omitempty"`
	Scope     string          `json:"scope,omitempty"`
	Rates     []throttle.Rate `json:"rates,omitempty"`
	Expires   throttle.Micros `json:"expires,omitempty"`
	Timestamp throttle.Micros `json:"at"`
}

func storedEntryOf(e entry) storedEntry {
	return storedEntry{
		Identity: e.caller.Identity, Value: e.caller.Value, Hidden: e.caller.Hidden,
		Scope: e.scope, Rates: e.rates, Expires: e.expires, Timestamp: e.timestamp,
	}
}

func (s storedEntry) entry() entry {
	caller := scope.Caller{Identity: s.Identity, Value: s.Value, Hidden: s.Hidden}
	return entry{caller: caller, scope: s.Scope, rates: s.Rates, expires: s.Expires, timestamp: s.Timestamp}
}

func pageName(id string) string { return headName + ":" + id }

func (j journal) readHead(ctx context.Context) (head, error) {
	stored, err := j.storage.load(ctx, headName)
	if err != nil || stored == nil {
		return head{}, err
	}
	h := head{stored: stored}
	err = json.Unmarshal(stored, &h)
	// The version comes first, since a later format may be why the rest does not parse.
	if h.Version > formatVersion {
		return head{}, laterFormatError(h.Version)
	}
	return h, err
}

func laterFormatError(version int) error {
	return fmt.Errorf("the overrides have format %d, which this release does not know; upgrade extauthz", version)
}

// replaceHead stores next if the storage still has old, and returns it as stored.
func (j journal) replaceHead(ctx context.Context, old, next head) (_ head, replaced bool, err error) {
	next.Version = formatVersion
	next.stored, _ = json.Marshal(next) // it has only strings and numbers
	replaced, err = j.storage.replace(ctx, headName, old.stored, next.stored)
	if err != nil || replaced {
		return next, replaced, err
	}
	// A client that loses a reply sends the write again, and is then refused because of its own first try.
	latest, err := j.readHead(ctx)
	_, replaced = latest.since(next)
	return next, replaced, err
}

// readPages returns the newest entries of some pages of h, and how many of those pages are lost.
func (j journal) readPages(ctx context.Context, h head, ids []string) (entries entrySet, lost int, err error) {
	entries = entrySet{}
	for _, id := range ids {
		var page []storedEntry
		found, err := j.storage.loadJSON(ctx, pageName(id), &page)
		if err != nil {
			return nil, 0, err
		}
		if !found {
			lost++
		}
		for _, stored := range page {
			entries.merge(stored.entry())
		}
	}
	if lost > 0 {
		err = j.storage.expect(ctx, headName, h.stored)
	}
	return entries, lost, err
}

// hasPages reports whether the storage is known to have all these pages.
func (j journal) hasPages(ctx context.Context, ids []string) bool {
	for _, id := range ids {
		page, err := j.storage.load(ctx, pageName(id))
		if err != nil || page == nil {
			return false
		}
	}
	return true
}

// writePages stores entries, which count for nothing until a head lists their pages.
func (j journal) writePages(ctx context.Context, entries entrySet) ([]string, error) {
	var ids []string
	for page := range j.paginate(entries) {
		id := newID()
		ids = append(ids, id)
		encoded, _ := json.Marshal(page) // it has only strings and numbers
		_, err := j.storage.replace(ctx, pageName(id), nil, encoded)
		if err != nil {
			j.dropPages(ctx, ids)
			return nil, err
		}
	}
	return ids, nil
}

// paginate yields one page at a time, so that a large set is never unpacked whole.
func (j journal) paginate(entries entrySet) iter.Seq[[]storedEntry] {
	return func(yield func([]storedEntry) bool) {
		var page []storedEntry
		for e := range entries.all() {
			page = append(page, storedEntryOf(e))
			if len(page) < j.pageSize {
				continue
			}
			if !yield(page) {
				return
			}
			page = page[:0]
		}
		if len(page) > 0 {
			yield(page)
		}
	}
}

// dropPages removes pages that no head lists. One that stays only takes room.
func (j journal) dropPages(ctx context.Context, ids []string) {
	ctx = context.WithoutCancel(ctx)
	for _, id := range ids {
		if err := j.storage.drop(ctx, pageName(id)); err != nil {
			return
		}
	}
}
