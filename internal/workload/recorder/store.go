package recorder

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"time"

	"flightd/internal/snapshot"
	"flightd/internal/workload"
	"flightd/manifest"
)

// Store writes the summaries that are due to the manifest. With no new filters it writes nothing.
func (r *Recorder) Store(ctx context.Context) {
	now := time.Now()
	err := r.store(func(t *table) bool {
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

func (r *Recorder) store(due func(*table) bool) error {
	r.storing.Lock()
	defer r.storing.Unlock()
	drained, summaries := r.drain(due), map[snapshot.TableID]*workload.Summary{}
	if len(drained) == 0 {
		return nil
	}
	start := time.Now()
	for id, unsaved := range drained {
		summaries[id] = r.stored(id).Merge(unsaved)
	}
	r.spend(start)
	err := r.manifest.SetWorkloads(summaries)
	if err != nil && !errors.Is(err, manifest.ErrUncertain) {
		for id, unsaved := range drained {
			r.Merge(id, unsaved)
		}
	}
	return err
}

// Flush ranks the pending filters for up to flushTimeout, and stores all that are ranked. It is for a stop, which
// the loss of a few filters must not fail.
func (r *Recorder) Flush(ctx context.Context) {
	const flushTimeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	var err error
	r.mu.Lock()
	tables := maps.Clone(r.tables)
	r.mu.Unlock()
	for id := range tables {
		err = cmp.Or(err, r.rankPending(ctx, id))
	}
	if err := cmp.Or(r.store(func(*table) bool { return true }), err); err != nil {
		slog.Warn("the latest filters could not be added to the summaries", "error", err)
	}
}
