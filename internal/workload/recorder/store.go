package recorder

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"flightd/internal/snapshot"
	"flightd/internal/workload"
	"flightd/manifest"
)

// Store writes the summaries that are due to the manifest. With no new filters it writes nothing.
func (r *Recorder) Store(ctx context.Context) {
	now := time.Now()
	err := r.store(ctx, func(t *table) bool {
		// Look-ups alone wait for the ranks of their filters.
		if (t.unsaved.Count == 0 || now.Before(t.nextStore)) && !r.short() {
			return false
		}
		t.storeDelay = min(4*t.storeDelay, longestDelay*r.interval)
		t.nextStore = now.Add(t.storeDelay)
		return true
	})
	if err != nil && ctx.Err() == nil {
		slog.Warn("summaries of filters could not be stored; this will be tried again", "error", err)
	}
}

// store writes a few tables at a time, as one new filter has a whole summary written again. Commits then take turns
// with it, and its memory does not follow the number of tables. Once ctx is done, it starts no second write.
func (r *Recorder) store(ctx context.Context, due func(*table) bool) error {
	const tablesAtOnce = 64
	for ids := range slices.Chunk(r.withUnsaved(due), tablesAtOnce) {
		if err := cmp.Or(r.storeTables(ids), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recorder) storeTables(ids []snapshot.TableID) error {
	r.storing.Lock()
	defer r.storing.Unlock()
	drained := r.startWriting(ids)
	err := r.manifest.SetWorkloads(r.writing)
	r.moving.Lock()
	defer r.moving.Unlock()
	r.writing = nil
	if err != nil && !errors.Is(err, manifest.ErrUncertain) {
		for id, unsaved := range drained {
			r.Merge(id, unsaved)
		}
	}
	return err
}

// startWriting moves some tables' unsaved filters into r.writing, and returns them.
func (r *Recorder) startWriting(ids []snapshot.TableID) map[snapshot.TableID]*workload.Summary {
	r.moving.Lock()
	defer r.moving.Unlock()
	defer r.spend(time.Now())
	drained, summaries := r.drain(ids), map[snapshot.TableID]*workload.Summary{}
	for id, unsaved := range drained {
		summaries[id] = r.stored(id).Merge(unsaved)
	}
	r.writing = summaries
	return drained
}

// Flush ranks the pending filters for up to flushTimeout, and stores the ranked ones for up to storeTimeout. It is for
// a stop, which the loss of a few filters must neither fail nor hold up.
func (r *Recorder) Flush(ctx context.Context) {
	const flushTimeout, storeTimeout = 5 * time.Second, time.Second
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	var err error
	r.mu.Lock()
	tables := maps.Clone(r.tables)
	r.mu.Unlock()
	for id := range tables {
		err = cmp.Or(err, r.rankPending(ctx, id))
	}
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if err := cmp.Or(r.store(ctx, func(*table) bool { return true }), err); err != nil {
		slog.Warn("the latest filters could not be added to the summaries", "error", err)
	}
}
