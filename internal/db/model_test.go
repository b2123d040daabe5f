package db_test

import (
	"cmp"
	"slices"

	. "flightd/internal/servertest"
)

// state is a version of a table, as plain values.
type state struct {
	rows []Row
	// extra names the fourth column, if there is one.
	extra string
}

// move is a statement with all its effect.
type move struct {
	Statement
	// reshape, if set, is the effect of an alter or a restore.
	reshape func(state) state
	// plannedOn is the table that a statement saw, if it cannot start over.
	plannedOn *state
}

func (m move) on(s state) (after state, touched []Row) {
	if m.reshape != nil {
		return m.reshape(s), nil
	}
	if m.Body["mode"] == "upsert" && cmp.Or(m.plannedOn, &s).extra != "" {
		m.Statement = keepingX(m.Statement, s.rows)
	}
	s.rows, touched = m.Apply(s.rows)
	return s, touched
}

// keepingX is an upsert on a table with a column that the stream lacks.
func keepingX(upsert Statement, rows []Row) Statement {
	sent := map[int64]Row{}
	for _, row := range upsert.Adds {
		sent[row.ID] = row
	}
	upsert.Rewrites = func(old Row) Row { return Row{ID: old.ID, P: sent[old.ID].P, V: sent[old.ID].V, X: old.X} }
	upsert.Adds = slices.DeleteFunc(slices.Clone(upsert.Adds), func(row Row) bool {
		return slices.ContainsFunc(rows, func(old Row) bool { return old.ID == row.ID })
	})
	return upsert
}

// modelCommit is a version, with how it came about.
type modelCommit struct {
	state
	moves   []move
	touched []Row
}

func (c modelCommit) has(actions ...string) bool {
	return slices.ContainsFunc(c.moves, func(m move) bool { return slices.Contains(actions, m.Action) })
}

// modelTable holds every version, from 0.
type modelTable struct {
	name, scope string
	versions    []modelCommit
	horizon     int64
}

func (t *modelTable) version() int64 { return int64(len(t.versions) - 1) }
func (t *modelTable) head() state    { return t.versions[t.version()].state }

func (t *modelTable) commit(moves ...move) {
	c := modelCommit{state: t.head(), moves: moves}
	for _, m := range moves {
		var touched []Row
		c.state, touched = m.on(c.state)
		c.touched = append(c.touched, touched...)
	}
	t.versions = append(t.versions, c)
}

// modelTxn is an open transaction's work on a table.
type modelTxn struct {
	table *modelTable
	start int64
	view  state
	moves []move
	// reads holds the filters whose rows the transaction depends on. Once it has replaced all rows, it
	// reads only its own.
	reads    []func(Row) bool
	replaced bool
}

func (t *modelTable) begin() *modelTxn {
	return &modelTxn{table: t, start: t.version(), view: t.head()}
}

func (d *modelTxn) read(matches func(Row) bool) {
	if !d.replaced {
		d.reads = append(d.reads, matches)
	}
}

func (d *modelTxn) add(m move) {
	if m.Reads {
		d.read(m.Removes)
	}
	m.plannedOn = new(d.view)
	d.view, _ = m.on(d.view)
	d.moves = append(d.moves, m)
	whole := m.Body["mode"] == "overwrite" && m.Body["where"] == nil
	d.replaced = d.replaced || whole || m.Action == "truncate" || m.Action == "restore"
}

func (d *modelTxn) concurrent() []modelCommit { return d.table.versions[d.start+1:] }

// mustConflict reports whether committing d in an explicit transaction would not be serializable.
func (d *modelTxn) mustConflict() bool {
	before := d.table.versions[d.start].rows
	return slices.ContainsFunc(d.reads, func(matches func(Row) bool) bool {
		then, _ := Filter{Matches: matches}.Split(before)
		now, _ := Filter{Matches: matches}.Split(d.table.head().rows)
		return !slices.Equal(then, now) || slices.ContainsFunc(d.concurrent(), func(c modelCommit) bool {
			return !c.has("alter_table") && slices.ContainsFunc(c.touched, matches)
		})
	})
}

// mayConflict reports whether the rules let d conflict for a reason that its rows do not show.
func (d *modelTxn) mayConflict(inTransaction bool) bool {
	own := modelCommit{moves: d.moves}
	blind := len(d.reads) == 0 && !own.has("optimize", "alter_table") &&
		!slices.ContainsFunc(d.moves, func(m move) bool { return m.Reads })
	return !blind && slices.ContainsFunc(d.concurrent(), func(c modelCommit) bool {
		replacesFiles := c.has("optimize", "truncate") || slices.ContainsFunc(c.moves, func(m move) bool { return m.Removes != nil && !m.Reads })
		return d.table.scope == "partition" || c.has("restore", "alter_table") || inTransaction && own.has("optimize") && replacesFiles
	})
}
