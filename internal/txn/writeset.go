package txn

import (
	"context"
	"sync"

	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/value"
)

// A WriteSet describes the rows that a statement updates or deletes, whether or not the table has them. The zero
// WriteSet is all rows.
type WriteSet struct {
	Filter *predicate.Filter
	// Partitions, if set, limits the rows to their files.
	Partitions map[value.Key]bool
	// Bytes is the memory of the filter beyond what AdmitWrite has counted.
	Bytes int64
}

// writeSetsShare is the part of the server's memory for the write sets of recent commits.
const writeSetsShare = 32

type commitKey struct {
	table   snapshot.TableID
	version int64
}

// commitWrites is the write sets of one commit's statements on one table.
type commitWrites struct {
	sets  []WriteSet
	bytes int64
}

// recentWrites remembers the write sets of recent commits, for TableTxn.checkExpired. To forget one is always safe.
type recentWrites struct {
	mu sync.Mutex
	// Once newer is full it replaces older. bytes is the size of newer.
	newer, older map[commitKey][]WriteSet
	bytes        int64
}

// put also forgets what a failed commit of the same version has left.
func (r *recentWrites) put(key commitKey, w commitWrites, limit int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.newer, key)
	delete(r.older, key)
	if w.sets == nil {
		return
	}
	if r.bytes += w.bytes; r.newer == nil || r.bytes > limit {
		r.older, r.newer, r.bytes = r.newer, map[commitKey][]WriteSet{}, w.bytes
	}
	r.newer[key] = w.sets
}

// get returns the set of all rows for a commit that it does not know.
func (r *recentWrites) get(key commitKey) []WriteSet {
	r.mu.Lock()
	defer r.mu.Unlock()
	if sets, known := r.newer[key]; known {
		return sets
	} else if sets, known := r.older[key]; known {
		return sets
	}
	return []WriteSet{{}}
}

func (r *recentWrites) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.newer, r.older = nil, nil
}

// writeSetsLimit bounds each of the two maps of recentWrites.
func (m *Manager) writeSetsLimit() int64 { return m.Memory.Total() / writeSetsShare / 2 }

// collectWrites returns the statements' write sets, or none if they replace all rows, are too large, or can
// concern no other transaction.
func (tt *TableTxn) collectWrites(ctx context.Context) (commitWrites, error) {
	const commitBytes, partitionBytes = 256, 64
	t := tt.Txn
	alone := t.OpenCount() == 0 || t.OpenCount() == 1 && t.Explicit()
	if alone || tt.replaced || !tt.base.Exists() || tt.base.Properties.ExpireWhere == "" {
		return commitWrites{}, nil
	}
	w := commitWrites{bytes: commitBytes + t.writeBytes}
	for _, s := range tt.statements {
		if s.Writes == nil {
			continue
		}
		sets, err := s.Writes(ctx)
		for _, set := range sets {
			w.sets, w.bytes = append(w.sets, set), w.bytes+set.Bytes+partitionBytes*int64(len(set.Partitions))
		}
		if err != nil || w.bytes > t.writeSetsLimit() {
			return commitWrites{}, err
		}
	}
	return w, nil
}

// publishWrites runs in the manifest's queue, so that whoever sees the new version finds its write sets.
func (tt *TableTxn) publishWrites() {
	if len(tt.changes) > 0 {
		tt.Txn.recentWrites.put(commitKey{tt.base.Table, tt.base.Version + 1}, tt.writes, tt.Txn.writeSetsLimit())
	}
}
