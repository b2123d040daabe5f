package table

import (
	"slices"
	"sync"
	"sync/atomic"

	"flightd/internal/expr"
	"flightd/internal/snapshot"
)

const (
	// rememberedFilters is how many of a table's latest filters are kept for advice.
	rememberedFilters = 512
	// maxRememberedBytes leaves out filters that would cost much to keep.
	maxRememberedBytes = 32 << 10
)

// usage is what scans are doing, and what they have asked for since the server started.
type usage struct {
	scans atomic.Int32

	mu      sync.Mutex
	filters map[snapshot.TableID][]*expr.Filter
}

// scanning notes a scan, which lasts until done.
func (u *usage) scanning(s *Scan) (done func()) {
	// A scan in parts counts once.
	if s.query.Filter != nil && filterBytes(s.request.Where, s.request.Params) <= maxRememberedBytes && s.query.Part == 0 {
		u.mu.Lock()
		if u.filters == nil {
			u.filters = map[snapshot.TableID][]*expr.Filter{}
		}
		filters := append(u.filters[s.snapshot.Table], s.query.Filter)
		u.filters[s.snapshot.Table] = filters[max(0, len(filters)-rememberedFilters):]
		u.mu.Unlock()
	}
	u.scans.Add(1)
	return func() { u.scans.Add(-1) }
}

// of returns the table's latest filters whose columns it still has.
func (u *usage) of(s *snapshot.Snapshot) []*expr.Filter {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(u.filters[s.Table]), func(f *expr.Filter) bool {
		return slices.ContainsFunc(f.Fields(), func(field expr.Field) bool { return !s.Schema.Holds(field) })
	})
}

func (u *usage) forget(table snapshot.TableID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.filters, table)
}
