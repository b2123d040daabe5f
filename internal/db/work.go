package db

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"flightd/internal/auth"
	"flightd/internal/deltalog"
	"flightd/internal/fault"
	"flightd/internal/maintain"
	"flightd/internal/primary"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

// handOverFlush is how long the ranking of filters may hold up a standby's take-over.
const handOverFlush = 100 * time.Millisecond

// workers is a group of goroutines that act as the owner.
type workers struct {
	ctx    context.Context
	cancel context.CancelFunc
	sync.WaitGroup
}

func newWorkers() *workers {
	ctx, cancel := context.WithCancel(auth.With(context.Background(), auth.Owner))
	return &workers{ctx: ctx, cancel: cancel}
}

// every runs work until cancel, with a pause after each run.
func (w *workers) every(pause time.Duration, work func(context.Context)) {
	w.Go(func() {
		for w.ctx.Err() == nil {
			func() {
				defer fault.Recover(new(error)) // It logs the panic.
				work(w.ctx)
			}()
			select {
			case <-w.ctx.Done():
			case <-time.After(pause):
			}
		}
	})
}

// work is a DB's role.Work.
type work struct {
	*DB
	primary primary.Options
	// term does a primary's work. The eraser is apart, since an erasure waits for followers, and so must not
	// hold up a handover. It ends with the manifest's term.
	term, eraser *workers
}

func (w *work) Lead(orphans func(context.Context) ([]string, error)) {
	w.term, w.eraser = newWorkers(), newWorkers()
	interval, term := w.MaintenanceInterval, w.term
	term.Go(func() {
		paths, err := orphans(term.ctx)
		if err == nil {
			w.Txns.Deleter.Schedule(paths...)
		} else if term.ctx.Err() == nil {
			slog.Warn("the files that an earlier primary left could not be listed, and stay until the next start", "error", err)
		}
	})
	term.every(interval/4, w.syncTokens)
	term.every(interval, w.Maintain.DeleteObsolete)
	term.every(interval, maintain.NewScheduler(w.Maintain, interval, time.Now).Round)
	term.every(interval, maintain.NewExpirer(w.Txns.Manifest, w.DML.Expire, interval, time.Now).Round)
	term.every(interval, w.Maintain.Indexer.Round)
	term.every(interval/deltalog.PublishesPerInterval, w.delta.PublishChanged)
	term.every(interval, w.delta.Compact)
	term.every(interval, w.Txns.Workload.Store)
	w.eraser.every(interval, w.Maintain.EraseDroppedThenRest)
}

func (w *work) syncTokens(ctx context.Context) {
	if err := primary.SyncTokens(ctx, w.primary); err != nil {
		slog.Debug("the tokens are not in the log; this will be tried again", "error", err)
	}
}

func (w *work) Pause() {
	w.eraser.cancel()
	w.term.cancel()
	w.term.Wait()
}

func (w *work) Flush() error {
	ctx := context.Background()
	if w.Txns.Manifest.HasLog() {
		w.syncTokens(ctx) // The next primary must know of a revocation that came just before the stop.
		brief, cancel := context.WithTimeout(ctx, handOverFlush)
		defer cancel()
		w.Txns.Workload.Flush(brief)
	} else {
		w.Txns.Workload.Flush(ctx)
		w.Maintain.EraseDropped()
	}
	return w.delta.PublishAll(ctx)
}

func (w *work) Resigned() {
	w.eraser.Wait()
	w.delta.Reset()
	w.always.Go(w.Txns.Close) // A rollback waits for the transaction's statement.
}

// Followed takes vacuumed files out of the cache, so that erased values leave it.
func (w *work) Followed(before manifest.Catalog) {
	now := w.Txns.Manifest.Catalog()
	for old := range before.Tables() {
		if head := now.ByID(old.Table); head == nil || head.Horizon != old.Horizon {
			tables := slices.Collect(now.Tables())
			w.Txns.Scanner.KeepOnly(func(file snapshot.FileID) bool {
				return slices.ContainsFunc(tables, func(t *manifest.Table) bool { return t.Needs(file) })
			})
			return
		}
	}
}
