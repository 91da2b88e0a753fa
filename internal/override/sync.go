package override

import (
	"bytes"
	"context"
	"errors"
	"slices"
)

// errReplaced means that a snapshot took the place of the pages while they were read.
var errReplaced = errors.New("the overrides changed while they were read")

// sync brings the table up to the storage.
func (b *Registry) sync(ctx context.Context) error {
	for {
		if err := b.catchUp(ctx); !errors.Is(err, errReplaced) || ctx.Err() != nil {
			return err
		}
	}
}

func (b *Registry) catchUp(ctx context.Context) error {
	latest, err := b.readHead(ctx)
	if err != nil || bytes.Equal(latest.stored, b.seen.stored) {
		return err
	}
	if latest.stored == nil {
		b.log.Warn("the store has lost the overrides, so this replica writes its own back")
		if err := b.writeSnapshot(ctx, latest); err != nil {
			return err
		}
		if latest, err = b.readHead(ctx); err != nil || latest.stored == nil {
			return err
		}
	}
	t, unseen := newTable(), latest.Pages
	if n := len(b.seen.Pages); n > 0 {
		if at := slices.Index(latest.Pages, b.seen.Pages[n-1]); at >= 0 {
			t, unseen = b.table.Load(), latest.Pages[at+1:]
		}
	}
	var changes []change
	for _, id := range unseen {
		page, err := b.readPage(ctx, id)
		if err == nil && page == nil {
			err = b.pageIsGone(ctx, latest)
		}
		if err != nil {
			return err
		}
		changes = append(changes, page...)
	}
	t.apply(changes)
	b.table.Store(t)
	b.seen = latest
	return nil
}

// pageIsGone returns errReplaced if the head has changed. Otherwise the page is
// lost, and is skipped.
func (b *Registry) pageIsGone(ctx context.Context, h head) error {
	again, err := b.readHead(ctx)
	if err == nil && !bytes.Equal(again.stored, h.stored) {
		err = errReplaced
	}
	if err == nil {
		b.log.Error("the store has lost some overrides; set them again, and make sure that it evicts nothing")
	}
	return err
}

// writeSnapshot replaces the journal old with what the table holds. Its last
// pages follow again, which changes nothing, but lets a replica that has seen
// one of them go on from there.
func (b *Registry) writeSnapshot(ctx context.Context, old head) error {
	pages, err := b.writePages(ctx, b.table.Load().all(false))
	if err != nil {
		return err
	}
	next := head{Pages: slices.Concat(pages, old.Pages[max(len(old.Pages)-sparePages/4, 0):])}
	if _, err = b.replaceHead(ctx, old, &next); err == nil {
		next, err = b.readHead(ctx)
	}
	if err == nil {
		b.dropPages(ctx, slices.DeleteFunc(slices.Concat(old.Pages, pages), func(id string) bool { return slices.Contains(next.Pages, id) }))
	}
	return err
}
