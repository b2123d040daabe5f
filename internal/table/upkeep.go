package table

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

// Background OPTIMIZE starts when it pays. Times are in upkeep intervals.
const (
	// A table that is being written is worth it once it has this many more files, or has
	// waited this long.
	backlogFiles = 128
	longestWait  = 300
	// A quiet table is worth it for this many files or bytes, or to finish what the background
	// began. An idle one is worth it for anything.
	quietAfter = 5
	worthFiles = 16
	worthBytes = 4 << 20
	idleAfter  = 120

	// longestYield is how long background work stands still for scans at a time.
	longestYield = 20 * time.Millisecond
)

// allTables stands for every table in pause.
const allTables = ""

// upkeep is the state of background OPTIMIZE and vacuum, which run one table at a time.
type upkeep struct {
	// tables belongs to the background goroutine.
	tables map[snapshot.TableID]*schedule

	mu      sync.Mutex
	paused  map[string]int
	running *chore
}

type chore struct {
	table  string
	cancel context.CancelFunc
	done   chan struct{}
}

// schedule is what the background remembers of a table.
type schedule struct {
	// settled is the last version that needed nothing, and waiting says since when one has.
	settled int64
	waiting time.Time
	// files is how many there were after the last look.
	files int64
	// declined is the last version that was not worth it.
	declined                           int64
	began                              bool
	nextOptimize, nextVacuum, vacuumed time.Time
}

// pause stops background work on a table, and keeps it from starting until resume.
func (u *upkeep) pause(table string) (resume func()) {
	table = manifest.Fold(table)
	u.mu.Lock()
	if u.paused == nil {
		u.paused = map[string]int{}
	}
	u.paused[table]++
	running := u.running
	u.mu.Unlock()
	if running != nil && (table == allTables || table == running.table) {
		running.cancel()
		<-running.done
	}
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.paused[table]--; u.paused[table] == 0 {
			delete(u.paused, table)
		}
	}
}

// unlessPaused runs work on a table, and cancels it at a pause.
func (u *upkeep) unlessPaused(ctx context.Context, table string, work func(context.Context) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &chore{manifest.Fold(table), cancel, make(chan struct{})}
	defer close(c.done)
	u.mu.Lock()
	u.running = c
	paused := u.paused[allTables]+u.paused[c.table] > 0
	u.mu.Unlock()
	if paused {
		return nil
	}
	defer fault.Recover(&err)
	return work(ctx)
}

// keepUp gives each table the background work that is due.
func (db *DB) keepUp(ctx context.Context) {
	schedules := map[snapshot.TableID]*schedule{}
	for table := range db.manifest.Catalog().Tables() {
		if !table.Properties.AutoOptimize {
			continue
		}
		s := db.upkeep.tables[table.Table]
		if s == nil {
			s = &schedule{}
		}
		schedules[table.Table] = s
		err := db.upkeep.unlessPaused(ctx, table.Name, func(ctx context.Context) error {
			// The table's properties may have changed during the work on those before it.
			head := db.manifest.Catalog().Table(table.Name)
			if head == nil || head.Table != table.Table || !head.Properties.AutoOptimize {
				return nil
			}
			return errors.Join(db.optimizeIfDue(ctx, head, s), db.vacuumIfDue(ctx, head, s))
		})
		if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, fault.ErrConflict) && !errors.Is(err, fault.ErrNotFound) {
			slog.Warn("background work failed, and will be tried again", "table", table.Name, "error", err)
			s.nextOptimize = time.Now().Add(idleAfter * db.options.UpkeepInterval)
			s.nextVacuum = s.nextOptimize
		}
	}
	db.upkeep.tables = schedules
}

func (db *DB) optimizeIfDue(ctx context.Context, table *manifest.Table, s *schedule) error {
	now, interval := time.Now(), db.options.UpkeepInterval
	if table.Version == s.settled || table.Properties.ConflictScope == snapshot.PartitionScope {
		s.waiting = now
		return nil
	}
	if s.waiting.IsZero() {
		s.waiting = now
	}
	quiet := now.Sub(table.Time)
	urgent := table.Totals.Files >= s.files+backlogFiles || now.Sub(s.waiting) > longestWait*interval || quiet > idleAfter*interval
	if now.Before(s.nextOptimize) || !urgent && (quiet < quietAfter*interval || table.Version == s.declined) {
		return nil
	}

	w := Write{Table: table.Name, Note: "auto_optimize"}
	_, err := db.perform(ctx, w, snapshot.Optimize, w, func(c *call) (Outcome, error) {
		o := &optimizer{call: c, background: true, workers: max(1, runtime.GOMAXPROCS(0)/2), report: db.yieldToScans}
		if err := c.withDraft(ctx, func(d *draft) error { return o.plan(d, OptimizeRequest{}) }); err != nil {
			return Outcome{}, err
		}
		var planned Optimized
		for _, bin := range o.bins {
			planned.count(bin, nil)
		}
		s.files = o.view.Totals.Files
		switch {
		case len(o.bins) == 0:
			s.settled, s.began = o.view.Version, s.began && quiet < quietAfter*interval
		case !urgent && !s.began && planned.FilesRemoved < worthFiles && planned.BytesRemoved < worthBytes:
			s.declined = o.view.Version
		default:
			err := o.run(ctx)
			s.files += int64(o.done.FilesAdded - o.done.FilesRemoved)
			s.began, s.waiting = true, time.Now()
			return Outcome{}, err
		}
		return Outcome{}, nil
	})
	// It rests as long as it worked.
	s.nextOptimize = time.Now().Add(min(time.Since(now), quietAfter*interval))
	return err
}

func (db *DB) yieldToScans(Progress) {
	for start := time.Now(); db.usage.scans.Load() > 0 && time.Since(start) < longestYield; {
		time.Sleep(time.Millisecond)
	}
}

func (db *DB) vacuumIfDue(ctx context.Context, table *manifest.Table, s *schedule) error {
	retain := time.Duration(table.Properties.RetainSeconds) * time.Second
	start := time.Now()
	if table.Horizon == table.Version || start.Before(s.nextVacuum) || start.Sub(s.vacuumed) < min(retain/16, time.Hour) {
		return nil
	}
	_, err := db.vacuum(ctx, VacuumRequest{Write: Write{Table: table.Name}})
	// A vacuum writes a checkpoint, whose cost follows the table's size, so it gets a small share of the time.
	s.vacuumed, s.nextVacuum = start, time.Now().Add(20*time.Since(start))
	return err
}
