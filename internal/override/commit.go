package override

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// defaultSparePages is how far the journal may outgrow twice its snapshot.
const defaultSparePages = 200

// commit makes an operator's change. The registry must just have synced.
func (r *Registry) commit(ctx context.Context, changes entrySet) error {
	err := r.appendToJournal(ctx, changes)
	for errors.Is(err, errInterrupted) && ctx.Err() == nil {
		err = r.sync(ctx)
		if err == nil {
			err = r.appendToJournal(ctx, changes)
		}
	}
	if err != nil {
		return err
	}
	if r.inStep && r.journalIsLong() {
		_ = r.compactJournal(ctx) // the next change tries again
	}
	return nil
}

// appendToJournal adds changes to the journal and to the table. After errInterrupted
// the pages may be gone, so a retry starts here again and writes new ones.
func (r *Registry) appendToJournal(ctx context.Context, changes entrySet) error {
	pages, err := r.journal.writePages(ctx, changes)
	if err != nil {
		return err
	}
	for {
		replaced, err := r.publish(ctx, r.seen.with(pages), pages)
		if err != nil {
			return fmt.Errorf("%w; the change may have been made, so list the overrides", err)
		}
		if replaced {
			r.table.merge(changes)
			return nil
		}

		// Another replica replaced the head first.
		theirs, err := r.catchUp(ctx)
		if err != nil {
			r.journal.dropPages(ctx, pages)
			return err
		}
		// After a loss every replica writes back the same, and one copy is enough.
		if !theirs.lacksAnyOf(changes) {
			r.journal.dropPages(ctx, pages)
			return nil
		}
	}
}

// publish replaces the head r.seen by next, and reports whether it did.
func (r *Registry) publish(ctx context.Context, next head, newPages []string) (bool, error) {
	next, replaced, err := r.journal.replaceHead(ctx, r.seen, next)
	if err != nil || !replaced {
		return false, err
	}
	r.seen = next
	// A store that rolled back while the pages were written has the same head, but not the pages.
	if !r.journal.hasPages(ctx, newPages) {
		r.inStep = false
	}
	return true, nil
}

func (r *Registry) journalIsLong() bool {
	snapshotPages := r.table.entryCount / r.journal.pageSize
	return len(pagesOf(r.seen.Commits)) > 2*snapshotPages+r.sparePages
}

// compactJournal replaces the older commits by a snapshot of the table.
func (r *Registry) compactJournal(ctx context.Context) error {
	snapshot, err := r.journal.writePages(ctx, r.table.entries)
	if err != nil {
		return err
	}
	return r.publishSnapshot(ctx, r.seen.compacted(snapshot, r.sparePages/4), snapshot)
}

// restartJournal replaces a journal that has lost pages by a snapshot of the
// table. No commit stays, so every other replica reconciles, and adds what it has.
func (r *Registry) restartJournal(ctx context.Context) error {
	snapshot, err := r.journal.writePages(ctx, r.table.entries)
	if err != nil {
		return err
	}
	return r.publishSnapshot(ctx, head{}.with(snapshot), snapshot)
}

// publishSnapshot publishes next, and drops the pages that are then of no use.
func (r *Registry) publishSnapshot(ctx context.Context, next head, snapshot []string) error {
	oldPages := pagesOf(r.seen.Commits)
	replaced, err := r.publish(ctx, next, snapshot)
	if err != nil {
		return err
	}
	if !replaced {
		r.journal.dropPages(ctx, snapshot)
		return errInterrupted
	}
	listed := pagesOf(next.Commits)
	unlisted := slices.DeleteFunc(oldPages, func(id string) bool { return slices.Contains(listed, id) })
	r.journal.dropPages(ctx, unlisted)
	return nil
}
