package query

import (
	"slices"
	"sync"

	"flightd/internal/column"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
)

const (
	// recentFilters is how many of a table's latest filters are kept for advice.
	recentFilters = 512
	// maxRecentBytes leaves out filters that would cost much to keep.
	maxRecentBytes = 32 << 10
)

// Recent is the filters that each table's scans have used since the server started.
type Recent struct {
	mu      sync.Mutex
	filters map[snapshot.TableID][]*predicate.Filter
}

func (r *Recent) add(s *Scan) {
	// A scan in parts counts once. A table that is not committed may never be, and so never be forgotten.
	if s.Query.Filter == nil || s.Query.Part > 0 || s.Version() == 0 || s.request.Where.BoundBytes() > maxRecentBytes {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	filters := append(r.filters[s.Snapshot.Table], s.Query.Filter)
	r.filters[s.Snapshot.Table] = filters[max(0, len(filters)-recentFilters):]
}

// Of returns the table's latest filters whose columns it still has.
func (r *Recent) Of(s *snapshot.Snapshot) []*predicate.Filter {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.filters[s.Table]), func(f *predicate.Filter) bool {
		return slices.ContainsFunc(f.Fields(), func(field column.Field) bool { return !s.Schema.Holds(field) })
	})
}

// Forget is for a dropped table.
func (r *Recent) Forget(table snapshot.TableID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.filters, table)
}
