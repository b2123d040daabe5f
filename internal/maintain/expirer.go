package maintain

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

const (
	// After a delete, a table is left alone for shortestPause upkeep intervals. While rows go on
	// expiring the pause doubles, up to longestPause, so a steady stream makes one commit a minute.
	shortestPause = 4
	longestPause  = 60
	// After a look that finds nothing, a table is left alone for restFactor times as long as that took. That is
	// less than an interval where statistics answer, and keeps the cost low where the filter must read rows.
	restFactor = 200
)

// Expirer decides when to delete each table's expired rows. It is for one goroutine.
type Expirer struct {
	manifest *manifest.Manifest
	expire   func(ctx context.Context, table string) (rows int64, err error)
	interval time.Duration
	now      func() time.Time
	tables   map[snapshot.TableID]expirySchedule
}

// expirySchedule is what the background remembers of a table, for as long as that has the same filter.
type expirySchedule struct {
	where         string
	next, deleted time.Time
	pause         time.Duration
}

// NewExpirer returns an Expirer whose Round is to be called once in each interval.
func NewExpirer(m *manifest.Manifest, expire func(context.Context, string) (int64, error), interval time.Duration, now func() time.Time) *Expirer {
	return &Expirer{manifest: m, expire: expire, interval: interval, now: now}
}

// Round deletes the expired rows of the tables that are due.
func (e *Expirer) Round(ctx context.Context) {
	tables := map[snapshot.TableID]expirySchedule{}
	for table := range e.manifest.Catalog().Tables() {
		where, s := table.Properties.ExpireWhere, e.tables[table.Table]
		if where == "" {
			continue
		} else if where != s.where {
			s = expirySchedule{where: where}
		}
		if !e.now().Before(s.next) {
			e.look(ctx, table.Name, &s)
		}
		tables[table.Table] = s
	}
	e.tables = tables
}

func (e *Expirer) look(ctx context.Context, table string, s *expirySchedule) {
	start := e.now()
	rows, err := e.expire(ctx, table)
	switch end := e.now(); {
	case errors.Is(err, context.Canceled) || errors.Is(err, fault.ErrConflict) || errors.Is(err, fault.ErrNotFound):
	case err != nil:
		slog.Warn("expired rows could not be deleted; this will be tried again", "table", table, "error", err)
		s.next = end.Add(idleAfter * e.interval)
	case rows == 0:
		s.next = end.Add(restFactor * end.Sub(start))
	default:
		if start.Sub(s.deleted) > 2*longestPause*e.interval {
			s.pause = 0
		}
		s.pause = min(max(2*s.pause, shortestPause*e.interval), longestPause*e.interval)
		s.deleted, s.next = end, end.Add(s.pause)
	}
}
