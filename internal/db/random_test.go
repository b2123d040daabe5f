package db_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	. "flightd/internal/servertest"
)

var seeds = flag.Uint64("seeds", 4, "how many seeds the random tests run")

func eachSeed(t *testing.T, test func(*testing.T, *rand.Rand)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			test(t, rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

func pick[T any](rng *rand.Rand, options ...T) T { return options[rng.IntN(len(options))] }

func TestRandomInterleavingsMatchAModel(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		eachSeed(t, func(t *testing.T, rng *rand.Rand) {
			w := &world{Server: Start(t, backend), rng: rng}
			w.create("parted", "rows", "partition_by", "p", "cluster_by", "v")
			w.create("whole", "rows", "cluster_by", []string{"id", "v"})
			w.create("strict", "partition", "partition_by", "p")
			operations := slices.Concat(
				slices.Repeat([]func(){w.single, w.inTransaction, w.inTransaction}, 12),
				slices.Repeat([]func(){w.begin, w.end, w.pause, w.resume, w.scanInTransaction, w.travel}, 4),
				[]func(){w.vacuum})
			for i := range 1000 {
				if pick(rng, operations...)(); i%400 == 399 {
					w.restart()
				}
			}
			w.restart()
			w.RequireClean("parted", "whole", "strict")
			require.True(t, w.commits > 10 && w.conflicts > 3, "%d transactions committed and %d conflicted", w.commits, w.conflicts)
		})
	})
}

// world drives a server and a model of it through the same operations.
type world struct {
	*Server
	rng          *rand.Rand
	tables       []*modelTable
	transactions []modelTransaction
	// paused holds what finishes each single statement that is under way.
	paused             []func()
	commits, conflicts int
}

type modelTransaction struct {
	id     string
	tables []*modelTxn
}

func (w *world) create(name, scope string, options ...any) {
	w.Must(name, Create("conflict_scope", scope).With(options...))
	w.tables = append(w.tables, &modelTable{name: name, scope: scope, versions: make([]modelCommit, 2), horizon: 1})
}

func (w *world) filter() Filter {
	id, p := w.rng.Int64N(60), w.rng.Int64N(3)
	return pick(w.rng, IDs(id, id), IDs(id, id+2), IDs(id, id+9).And(InPartition(p)), Below(w.rng.Int64N(40)).And(InPartition(p)))
}

// rows returns a few rows with distinct ids.
func (w *world) rows() (rows []Row) {
	for _, id := range w.rng.Perm(60)[:w.rng.IntN(8)] {
		rows = append(rows, R(int64(id), w.rng.Int64N(3), w.rng.Int64N(100)))
	}
	return rows
}

func (w *world) move(d *modelTxn) move {
	f, rows := w.filter(), w.rows()
	matching, _ := f.Split(rows)
	switch roll := w.rng.IntN(100); {
	case roll < 3:
		return w.alteration(d.view.extra)
	case roll < 5 && d.start >= d.table.horizon:
		version := d.table.horizon + w.rng.Int64N(d.start-d.table.horizon+1)
		return move{Statement: restore(version), reshape: func(state) state { return d.table.versions[version].state }}
	case roll < 8:
		return move{Statement: pick(w.rng, Truncate(), Overwrite(rows...))}
	case roll < 12 && d.table.name != "whole":
		return move{Statement: OverwritePartitions(rows[:min(len(rows), 1)]...)}
	case roll < 22 && d.view.extra != "":
		return move{Statement: setX(f, d.view.extra)}
	}
	repartition := Set(f, "p", "2 - p", func(r Row) Row {
		r.P = 2 - r.P
		return r
	})
	return move{Statement: pick(w.rng, Append(rows...), Append(rows...), Upsert(rows...), Delete(f), Update(f, -7), repartition,
		Merge(pick(w.rng, nil, &f), rows...), OverwriteWhere(f, matching...), Optimize().With(pick(w.rng, "full", "purge"), w.rng.IntN(2) == 0))}
}

func (w *world) alteration(extra string) move {
	naming := func(name string) func(state) state { return func(s state) state { return state{s.rows, name} } }
	if extra == "" {
		return move{Statement: addX, reshape: naming("x")}
	}
	other := map[string]string{"x": "y", "y": "x"}[extra]
	return pick(w.rng,
		move{Statement: alter("rename_columns", object{extra: other}), reshape: naming(other)},
		move{Statement: alter("widen_columns", object{extra: "int64"}), reshape: naming(extra)},
		move{Statement: alter("cluster_by", pick(w.rng, []string{}, []string{"id"}, []string{"v", "p"})), reshape: func(s state) state { return s }},
		move{Statement: alter("drop_columns", extra), reshape: func(s state) state {
			rows := slices.Clone(s.rows)
			for i := range rows {
				rows[i].X = 0
			}
			return state{rows: rows}
		}})
}

// agree takes in the commits of an OPTIMIZE, whose number the model cannot know, and compares.
func (w *world) agree(t *modelTable, optimized bool) {
	version := w.Describe(t.name).Version
	for optimized && t.version() < version {
		t.commit(move{Statement: Optimize()})
	}
	require.Equal(w.T, t.version(), version)
	require.Equal(w.T, t.head().rows, w.Rows(t.name))
}

// start begins a single statement. It takes effect at finish, or has already if it is not paused.
func (w *world) start() (finish func(), paused bool) {
	d := pick(w.rng, w.tables...).begin()
	t, m, session := d.table, w.move(d), w.Session
	if d.add(m); t.scope == "partition" {
		m = d.moves[0]
	}
	w.T.Logf("start on %s at %d: %v", t.name, d.start, m)
	resume, paused := w.Store.Pause(w.T.Context(), func(ctx context.Context) error {
		_, err := session.Run(ctx, t.name, m.Statement)
		return err
	})
	return func() {
		err := resume()
		w.T.Logf("finish on %s from %d: %v: %v", t.name, d.start, m, err)
		renamed := status.Code(err) == codes.InvalidArgument && t.head().extra != t.versions[d.start].extra
		if err != nil && !renamed {
			RequireCode(w.T, err, codes.Aborted)
			require.True(w.T, d.mayConflict(false), "needless: %v", err)
		} else if err == nil && m.Action != "optimize" {
			t.commit(m)
		}
		w.agree(t, m.Action == "optimize")
	}, paused
}

func (w *world) single() {
	finish, _ := w.start()
	finish()
}

func (w *world) pause() {
	if finish, paused := w.start(); paused && len(w.paused) < 3 {
		w.paused = append(w.paused, finish)
	} else {
		finish()
	}
}

// take removes a random element from a list that has one.
func take[T any](rng *rand.Rand, list *[]T) T {
	i := rng.IntN(len(*list))
	taken := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return taken
}

func (w *world) resume() {
	if len(w.paused) > 0 {
		take(w.rng, &w.paused)()
	}
}

func (w *world) begin() {
	if len(w.transactions) == 3 {
		w.end()
	}
	tx := modelTransaction{id: w.Begin()}
	for _, t := range w.tables {
		tx.tables = append(tx.tables, t.begin())
	}
	w.transactions = append(w.transactions, tx)
}

func (w *world) pickOpen() (id string, d *modelTxn) {
	if len(w.transactions) == 0 {
		w.begin()
	}
	tx := pick(w.rng, w.transactions...)
	return tx.id, pick(w.rng, tx.tables...)
}

func (w *world) inTransaction() {
	id, d := w.pickOpen()
	m := w.move(d)
	w.T.Logf("in %s on %s: %v", id, d.table.name, m)
	// An OPTIMIZE may find nothing to do.
	if outcome := w.Must(d.table.name, m.In(id)); m.Action != "optimize" || outcome.FilesRemoved > 0 {
		d.add(m)
	}
	if w.rng.IntN(4) == 0 {
		w.end()
	}
}

func (w *world) scanInTransaction() {
	id, d := w.pickOpen()
	f := w.filter()
	w.T.Logf("in %s on %s: scan %s", id, d.table.name, f.SQL)
	want, _ := f.Split(d.view.rows)
	require.Equal(w.T, want, w.Rows(d.table.name, "where", f.SQL, "transaction", id))
	d.read(f.Matches)
}

func (w *world) end() {
	if len(w.transactions) == 0 {
		return
	}
	tx := take(w.rng, &w.transactions)
	if w.rng.IntN(10) == 0 {
		w.Must("", Action("rollback").In(tx.id))
		return
	}
	outcome, err := w.Run(w.T.Context(), "", Action("commit").In(tx.id))
	w.T.Logf("commit %s: %v %v", tx.id, outcome.Versions, err)
	writes := slices.ContainsFunc(tx.tables, func(d *modelTxn) bool { return len(d.moves) > 0 })
	must := writes && slices.ContainsFunc(tx.tables, (*modelTxn).mustConflict)
	if must || err != nil {
		w.conflicts++
		RequireCode(w.T, err, codes.Aborted)
		require.True(w.T, must || writes && slices.ContainsFunc(tx.tables, func(d *modelTxn) bool { return d.mayConflict(true) }), "needless: %v", err)
	} else {
		w.commits++
	}
	for _, d := range tx.tables {
		// Concurrent commits may leave an OPTIMIZE with nothing to commit.
		changes := slices.ContainsFunc(d.moves, func(m move) bool { return m.Action != "optimize" })
		if err == nil && (changes || outcome.Versions[d.table.name] > 0) {
			d.table.commit(d.moves...)
		}
		w.agree(d.table, false)
	}
}

func (w *world) travel() {
	t, f := pick(w.rng, w.tables...), pick(w.rng, w.filter(), All)
	version := max(1, t.horizon-1+w.rng.Int64N(t.version()-t.horizon+2))
	rows, err := w.Scan(w.T.Context(), t.name, "version", version, "where", f.SQL)
	if version < t.horizon {
		RequireCode(w.T, err, codes.NotFound)
		return
	}
	require.NoError(w.T, err)
	want, _ := f.Split(t.versions[version].rows)
	require.Equal(w.T, want, rows, "version %d of %s", version, t.name)
}

func (w *world) vacuum() {
	t := pick(w.rng, w.tables...)
	t.horizon = w.Vacuum(t.name).OldestVersion
}

func (w *world) restart() {
	for len(w.paused) > 0 {
		w.resume()
	}
	w.transactions = nil
	w.Restart()
	for _, t := range w.tables {
		w.agree(t, false)
	}
}
