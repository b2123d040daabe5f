package maintain

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/layout"
	"flightd/manifest"
)

// Background OPTIMIZE starts when it pays. Times are in upkeep intervals.
const (
	// A table that is being written is optimized once it has backlogFiles more files, or has
	// waited longestWait.
	backlogFiles = 128
	longestWait  = 300
	// A table with no commit for quietAfter is optimized if the plan replaces worthFiles or worthBytes,
	// or to finish what the background began. After idleAfter, any plan is run.
	quietAfter = 5
	worthFiles = 16
	worthBytes = 4 << 20
	idleAfter  = 120

	// longestYield is how long background work stands still for scans at a time.
	longestYield = 20 * time.Millisecond
)

// Scheduler runs background OPTIMIZE and vacuum, one table at a time. It is for one goroutine.
type Scheduler struct {
	*Service
	interval time.Duration
	now      func() time.Time
	tables   map[snapshot.TableID]*schedule
	round    int
	// filtered holds the ids of the tables whose summary has changed since the last look at it.
	filtered sync.Map
}

// NewScheduler returns a scheduler whose Round is to be called once in each interval.
func NewScheduler(svc *Service, interval time.Duration, now func() time.Time) *Scheduler {
	k := &Scheduler{Service: svc, interval: interval, now: now, tables: map[snapshot.TableID]*schedule{}}
	svc.Workload.Watch(func(table snapshot.TableID) { k.filtered.Store(table, true) })
	return k
}

// schedule is what the background remembers of a table.
type schedule struct {
	// round is the last in which the table existed.
	round int
	// settled is the last version that needed no OPTIMIZE. waiting is when the table began to need one.
	settled int64
	waiting time.Time
	// files is the fewest there have been since the last plan.
	files int64
	// declined is the last version whose plan was too small to be worth running.
	declined int64
	// began is set from the background's first rewrite until the table is settled.
	began bool
	// rewritten counts the rows rewritten since the table was last quiet. Once it is quiet again, as
	// many ExtraRows may merge the runs that the writes left. That at most doubles the work.
	rewritten                          int64
	nextOptimize, nextVacuum, vacuumed time.Time
	// filterCount is the summary's Count when filters last called for a plan. They call for none before nextLearn.
	filterCount int64
	nextLearn   time.Time
}

// Round gives each table the background work that is due. A table with none costs one look-up.
func (k *Scheduler) Round(ctx context.Context) {
	k.round++
	start, listed := k.now(), 0
	for table := range k.Manifest.Catalog().Tables() {
		s := k.tables[table.Table]
		if s == nil {
			s = &schedule{}
			k.tables[table.Table] = s
		}
		s.round, listed = k.round, listed+1
		if table.ClusterByAuto && !start.Before(s.nextLearn) {
			k.noteFilters(table.Table, s)
		}
		if !table.Properties.AutoOptimize || !s.mayOptimize(table) && !s.mayVacuum(table, start) {
			s.waiting = start
			continue
		}
		// The tables before it may have taken long.
		if table = k.Manifest.Catalog().Table(table.Name); table == nil || k.tables[table.Table] != s || !table.Properties.AutoOptimize {
			continue
		}
		err := k.pauses.unlessPaused(ctx, table.Name, func(ctx context.Context) error {
			return errors.Join(k.optimizeIfDue(ctx, table, s), k.vacuumIfDue(ctx, table, s))
		})
		if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, fault.ErrConflict) && !errors.Is(err, fault.ErrNotFound) {
			slog.Warn("background work failed, and will be tried again", "table", table.Name, "error", err)
			s.nextOptimize = k.now().Add(idleAfter * k.interval)
			s.nextVacuum = s.nextOptimize
		}
	}
	if listed < len(k.tables) {
		for id, s := range k.tables {
			if s.round != k.round {
				delete(k.tables, id)
				k.filtered.Delete(id)
			}
		}
	}
}

// noteFilters has a table planned again if it has had enough new filters.
func (k *Scheduler) noteFilters(table snapshot.TableID, s *schedule) {
	if _, changed := k.filtered.LoadAndDelete(table); !changed {
		return
	}
	if summary := k.Workload.Summary(table); summary != nil && summary.Count >= s.filterCount+enoughFilters {
		s.settled, s.declined, s.filterCount = 0, 0, summary.Count
	}
}

func (s *schedule) mayOptimize(table *manifest.Table) bool {
	return table.Version != s.settled && table.Properties.ConflictScope != snapshot.PartitionScope
}

func (s *schedule) mayVacuum(table *manifest.Table, now time.Time) bool {
	retain := time.Duration(table.Properties.RetainSeconds) * time.Second
	return table.Horizon < table.Version && !now.Before(s.nextVacuum) && now.Sub(s.vacuumed) >= min(retain/16, time.Hour)
}

func (k *Scheduler) optimizeIfDue(ctx context.Context, table *manifest.Table, s *schedule) error {
	now, interval := k.now(), k.interval
	s.files = min(s.files, table.Totals.Files)
	if !s.mayOptimize(table) {
		s.waiting = now
		return nil
	}
	if s.waiting.IsZero() {
		s.waiting = now
	}
	quiet, idle := now.Sub(table.Time) >= quietAfter*interval, now.Sub(table.Time) >= idleAfter*interval
	urgent := idle || table.Totals.Files >= s.files+backlogFiles || now.Sub(s.waiting) >= longestWait*interval
	if now.Before(s.nextOptimize) || !urgent && (!quiet || table.Version == s.declined) {
		return nil
	}

	w := txn.Write{Table: table.Name, Note: "auto_optimize"}
	_, err := k.Run(ctx, w, auth.Admin, func(c *txn.Call) (txn.Outcome, error) {
		o := &optimizer{Call: c, svc: k.Service, background: true, workers: max(1, runtime.GOMAXPROCS(0)/2), report: k.yieldToScans}
		if o.unfiltered = s.filterCount == 0; quiet {
			o.extraRows = s.rewritten
		}
		if err := c.WithTable(ctx, func(tt *txn.TableTxn) error { return o.plan(ctx, tt, OptimizeRequest{}) }); err != nil {
			return txn.Outcome{}, err
		}
		if !o.view.Properties.AutoOptimize { // It was turned off just now.
			return txn.Outcome{}, nil
		}
		// Planning for new filters reads every footer, so it gets a small share of the time.
		s.files, s.nextLearn = o.view.Totals.Files, k.now().Add(min(20*k.now().Sub(now), idleAfter*interval))
		if len(o.bins) > 0 && !urgent && !s.began && !worthwhile(o.bins) && o.asked.Learning.Refit == nil {
			s.declined = o.view.Version
			return txn.Outcome{}, nil
		}
		err := o.run(ctx)
		s.files += int64(o.done.FilesAdded - o.done.FilesRemoved)
		s.began, s.waiting = s.began || len(o.bins) > 0, k.now()
		switch {
		case !quiet:
			s.rewritten += o.done.RowsRewritten
		case len(o.bins) == 0:
			s.settled, s.began, s.rewritten = o.view.Version, false, 0
		case err == nil:
			s.rewritten = 0
		}
		return txn.Outcome{}, err
	})
	// The table is left alone for as long as this took, up to quietAfter.
	end := k.now()
	s.nextOptimize = end.Add(min(end.Sub(now), quietAfter*interval))
	return err
}

func worthwhile(bins []layout.Bin) bool {
	var planned txn.Optimized
	for _, bin := range bins {
		count(&planned, bin, nil)
	}
	return planned.FilesRemoved >= worthFiles || planned.BytesRemoved >= worthBytes
}

func (svc *Service) yieldToScans(Progress) {
	for start := time.Now(); svc.Query.Busy() && time.Since(start) < longestYield; {
		time.Sleep(time.Millisecond)
	}
}

func (k *Scheduler) vacuumIfDue(ctx context.Context, table *manifest.Table, s *schedule) error {
	start := k.now()
	if !s.mayVacuum(table, start) {
		return nil
	}
	head, release, err := k.Head(ctx, table.Name)
	if err != nil {
		return err
	}
	defer release()
	if !head.Properties.AutoOptimize { // It was turned off meanwhile, or a rename gave the name to another table.
		return nil
	}
	_, err = k.vacuum(ctx, head, VacuumRequest{})
	// A vacuum writes a checkpoint, whose cost follows the table's size, so it gets a small share of the time.
	end := k.now()
	s.vacuumed, s.nextVacuum = start, end.Add(20*end.Sub(start))
	return err
}
