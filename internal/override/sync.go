package override

import (
	"context"
	"errors"

	"go.uber.org/zap"
)

// sync makes the table and the journal hold the same.
func (r *Registry) sync(ctx context.Context) error {
	for {
		err := r.syncOnce(ctx)
		if !errors.Is(err, errInterrupted) || ctx.Err() != nil {
			return err
		}
	}
}

func (r *Registry) syncOnce(ctx context.Context) error {
	if r.inStep {
		_, err := r.catchUp(ctx)
		return err
	}
	// This is set first, since reconcile clears it if the store loses something again meanwhile.
	r.inStep = true
	if err := r.reconcile(ctx); err != nil {
		r.inStep = false
		return err
	}
	r.reported = loss{}
	return nil
}

// catchUp merges the commits that are new since r.seen, and returns their
// entries. If that cannot be done, it leaves the next sync to reconcile.
func (r *Registry) catchUp(ctx context.Context) (entrySet, error) {
	latest, err := r.journal.readHead(ctx)
	if err != nil {
		return nil, err
	}
	added, continuous := latest.since(r.seen)
	if !continuous {
		r.inStep = false
		return nil, errInterrupted
	}
	// Nothing is merged until all is read, so that a failure leaves no half of a change in force.
	changes, lostPages, err := r.journal.readPages(ctx, latest, pagesOf(added))
	if err != nil {
		return nil, err
	}
	if lostPages > 0 {
		r.inStep = false
		return nil, errInterrupted
	}
	r.table.merge(changes)
	r.seen = latest
	return changes, nil
}

// reconcile merges the whole journal, and writes back what only the table has.
func (r *Registry) reconcile(ctx context.Context) error {
	latest, err := r.journal.readHead(ctx)
	if err != nil {
		return err
	}
	if latest.stored == nil && !r.Loaded() {
		return r.importVersion1(ctx)
	}
	stored, lostPages, err := r.journal.readPages(ctx, latest, pagesOf(latest.Commits))
	if err != nil {
		return err
	}
	missing, count := r.table.missingFrom(stored)
	r.table.merge(stored)
	r.seen = latest
	r.loaded.Store(true)
	r.reportLoss(loss{changes: count, pages: lostPages})

	if lostPages > 0 {
		return r.restartJournal(ctx)
	}
	if count > 0 {
		return r.appendToJournal(ctx, missing)
	}
	return nil
}

// importVersion1 starts the journal with what an earlier release has stored, if anything.
func (r *Registry) importVersion1(ctx context.Context) error {
	imported, lostPages, err := r.journal.readVersion1(ctx)
	if err != nil {
		return err
	}
	r.table.merge(imported)
	r.loaded.Store(true)
	r.reportLoss(loss{pages: lostPages})

	// Removals from version 1 are obsolete at once, and are left out here.
	overrides, count := r.table.missingFrom(entrySet{})
	if count == 0 {
		return nil
	}
	r.log.Info("importing the overrides that an earlier release stored", zap.Int("overrides", r.Len()))
	return r.appendToJournal(ctx, overrides)
}

// loss is what a replica found the store to lack.
type loss struct {
	changes int
	pages   int
}

// reportLoss logs a loss once, however many attempts it takes to repair.
func (r *Registry) reportLoss(found loss) {
	if found == r.reported {
		return
	}
	r.reported = found
	if found.pages > 0 {
		r.log.Error("the store has lost pages of overrides, and only those that a running replica holds come back; make sure that it evicts nothing",
			zap.Int("pages", found.pages))
	}
	if found.changes > 0 {
		r.log.Warn("the store has lost changes to the overrides, so this replica writes them back", zap.Int("changes", found.changes))
	}
}
