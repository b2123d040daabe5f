// Package recorder keeps the summary of each table's filters up to date.
//
// A filter takes three steps. Record keeps a sample of them as they came, which costs a scan almost nothing. The
// background then ranks their values, and forgets the values. Now and then it adds those ranks to the summary in
// the manifest. A server that does not write to its manifest hands them over with Drain instead.
package recorder

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"flightd/internal/snapshot"
	"flightd/internal/workload"
	"flightd/manifest"
	"flightd/scan"
)

// Times are in upkeep intervals.
const (
	// Filters wait for manualDelay before they are ranked, unless the table's layout depends on them.
	manualDelay = 60
	// A table rests restFactor times as long as its last ranking took, up to longestDelay.
	restFactor = 200
	// The time between two writes of a table's summary grows fourfold until it is longestDelay.
	longestDelay = 300

	// memoryShare is the part of the server's memory for filters that are not stored yet. Samples get as much.
	memoryShare = 128
)

// Recorder is safe for concurrent use.
type Recorder struct {
	manifest *manifest.Manifest
	sampler
	interval time.Duration
	maxBytes int64
	spent    atomic.Int64

	// storing allows one write to the manifest at a time, and writing holds its summaries, so that Summary need not wait
	// for it. moving is locked while filters enter or leave writing, so that Summary counts each once.
	storing sync.Mutex
	moving  sync.RWMutex
	writing map[snapshot.TableID]*workload.Summary

	mu     sync.Mutex
	tables map[snapshot.TableID]*table
	// bytes is the memory of all the tables' pending and unsaved filters.
	bytes    int64
	watchers []func(snapshot.TableID)
}

// table is what is not stored yet of one table. Recorder.mu protects its fields.
type table struct {
	// ranking is locked from the moment that pending is taken until its filters are in unsaved.
	ranking sync.Mutex
	pending pending
	lookups []workload.Lookup
	unsaved *workload.Summary
	// changed says that the watchers have not heard of the latest filters.
	changed                   bool
	used, nextRank, nextStore time.Time
	storeDelay                time.Duration
}

// New returns a recorder for a server with this much memory, whose Round is to be called once in each interval.
func New(m *manifest.Manifest, scanner *scan.Scanner, memoryBytes int64, interval time.Duration) *Recorder {
	maxBytes := memoryBytes / memoryShare
	return &Recorder{manifest: m, sampler: newSampler(scanner, maxBytes), interval: interval, maxBytes: maxBytes, tables: map[snapshot.TableID]*table{}}
}

// Spent returns the time that went on recording, ranking and merging filters. It leaves out waits for the manifest.
func (r *Recorder) Spent() time.Duration { return time.Duration(r.spent.Load()) }

func (r *Recorder) spend(since time.Time) { r.spent.Add(int64(time.Since(since))) }

// Watch has Round call a function, which must not block, for each table whose summary has changed.
func (r *Recorder) Watch(changed func(snapshot.TableID)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watchers = append(r.watchers, changed)
}

// Summary returns a table's summary, or nil. It lacks the filters that are not ranked yet, and reads no data file.
func (r *Recorder) Summary(id snapshot.TableID) *workload.Summary {
	r.moving.RLock()
	defer r.moving.RUnlock()
	var unsaved *workload.Summary
	r.mu.Lock()
	if t := r.tables[id]; t != nil {
		r.takeLookups(t)
		unsaved = t.unsaved
	}
	r.mu.Unlock()
	return r.stored(id).Merge(unsaved)
}

// stored needs r.moving.
func (r *Recorder) stored(id snapshot.TableID) *workload.Summary {
	if summary := r.writing[id]; summary != nil {
		return summary
	}
	summary, err := r.manifest.Workload(id)
	if err != nil {
		slog.Warn("a table's summary of filters cannot be read, and starts anew", "table_id", id, "error", err)
		return nil
	}
	return summary
}

// Refresh is Summary with all the filters so far. It may read a sample of the table.
func (r *Recorder) Refresh(ctx context.Context, s *snapshot.Snapshot) (*workload.Summary, error) {
	err := r.rankPending(ctx, s.Table)
	return r.Summary(s.Table), err
}

// Merge adds the filters that another server has drained.
func (r *Recorder) Merge(id snapshot.TableID, other *workload.Summary) {
	if other == nil || r.manifest.Catalog().ByID(id) == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addUnsaved(r.use(id, time.Now()), other.Bounded())
}

// Drain removes and returns the ranked filters that are not stored, for the Merge of the server that stores them.
func (r *Recorder) Drain() map[snapshot.TableID]*workload.Summary {
	return r.drain(r.withUnsaved(func(*table) bool { return true }))
}

// withUnsaved returns the tables that have ranked filters to store, and are due.
func (r *Recorder) withUnsaved(due func(*table) bool) (ids []snapshot.TableID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, t := range r.tables {
		if r.takeLookups(t); t.unsaved != nil && due(t) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (r *Recorder) drain(ids []snapshot.TableID) map[snapshot.TableID]*workload.Summary {
	r.mu.Lock()
	defer r.mu.Unlock()
	drained := map[snapshot.TableID]*workload.Summary{}
	for _, id := range ids {
		if t := r.tables[id]; t != nil && t.unsaved != nil {
			drained[id], t.unsaved = t.unsaved, nil
			r.bytes -= drained[id].MemoryBytes()
		}
	}
	return drained
}

// use returns a table's entry, which it makes if need be. It and the next two need r.mu.
func (r *Recorder) use(id snapshot.TableID, now time.Time) *table {
	t := r.tables[id]
	if t == nil {
		t = &table{storeDelay: r.interval}
		r.tables[id] = t
	}
	t.used = now
	return t
}

func (r *Recorder) addUnsaved(t *table, later *workload.Summary) {
	r.bytes -= t.unsaved.MemoryBytes()
	t.unsaved, t.changed = t.unsaved.Merge(later), true
	r.bytes += t.unsaved.MemoryBytes()
}

func (r *Recorder) takeLookups(t *table) {
	if len(t.lookups) > 0 {
		r.addUnsaved(t, &workload.Summary{Lookups: t.lookups, Time: t.used})
		t.lookups = nil
	}
}

// Round ranks the filters that are due, and tells the watchers. With no filters it does nothing.
func (r *Recorder) Round(ctx context.Context) {
	for _, id := range r.dueForRanking(time.Now()) {
		if err := r.rankPending(ctx, id); err != nil && ctx.Err() == nil {
			slog.Warn("a table's filters could not be ranked; this will be tried again", "table_id", id, "error", err)
		}
	}
	var changed []snapshot.TableID
	r.mu.Lock()
	for id, t := range r.tables {
		if r.takeLookups(t); t.changed {
			changed, t.changed = append(changed, id), false
		}
	}
	watchers := r.watchers
	r.mu.Unlock()
	for _, id := range changed {
		for _, tell := range watchers {
			tell(id)
		}
	}
}

// dueForRanking also forgets the tables that are dropped, or stored and no longer used.
func (r *Recorder) dueForRanking(now time.Time) (due []snapshot.TableID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	catalog := r.manifest.Catalog()
	maps.DeleteFunc(r.tables, func(id snapshot.TableID, t *table) bool {
		head := catalog.ByID(id)
		switch {
		case head == nil:
			r.bytes -= t.pending.bytes + t.unsaved.MemoryBytes()
			return true
		case t.pending.count == 0:
			return t.unsaved == nil && t.lookups == nil && now.Sub(t.used) > longestDelay*r.interval
		case now.Before(t.nextRank):
		case head.ClusterByAuto || r.short() || now.Sub(t.pending.since) >= manualDelay*r.interval:
			due = append(due, id)
		}
		return false
	})
	return due
}

// short reports whether memory is getting short, so that no work should wait.
func (r *Recorder) short() bool { return r.bytes > r.maxBytes/2 }
