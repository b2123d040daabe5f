package dml

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/column"
	"flightd/internal/dml/clause"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/ingest"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/vec"
	"flightd/scan"
)

// Match says how an upsert or a merge pairs the rows of its source with the table's, and what it does to them.
type Match struct {
	// Keys names the columns that must be equal on both sides.
	Keys          []string
	NullKeysMatch bool
	// On is the condition of a MERGE in SQL, which takes the place of Keys.
	On *syntax.Node
	// LatestBy names the column of the source whose greatest value picks one of the rows that share a key.
	LatestBy string
	Clauses  []clause.Clause
	// TableAlias and SourceAlias qualify the names of columns.
	TableAlias, SourceAlias string
	// Text is what the expressions have in common: all but their trees.
	Text expr.Unbound
}

func (m *Match) inSQL() bool { return m.On != nil }

// earlyCheckBytes is the size of a source at which its merge is checked, so that a mistake does not cost the whole upload.
const earlyCheckBytes = 16 << 20

// receiveMerge puts the source in a temporary file.
func (r *PutRequest) receiveMerge(ctx context.Context, t *txn.Txn, view *snapshot.Snapshot, stream vec.Stream) (*received, error) {
	checked := r.AddColumns || !view.Exists() // The check would use up the ids of new columns.
	check := func(s *source, due bool) (err error) {
		if due && !checked {
			checked = true
			_, err = r.bindMerge(ctx, t, view, s)
		}
		return err
	}
	s, err := receiveSource(ctx, t, stream, func(s *source) error { return check(s, s.Bytes >= earlyCheckBytes) })
	if err != nil {
		return nil, err
	}
	u := &received{rows: s.Rows, plan: func(ctx context.Context, tt *txn.TableTxn) (*txn.Statement, error) {
		if !tt.Snapshot().Exists() && r.mustExist() {
			return nil, tt.NoSuchTable()
		}
		m, err := r.bindMerge(ctx, t, tt.Snapshot(), s)
		if err != nil {
			return nil, err
		}
		return m.plan(ctx, tt)
	}}
	if m := r.Match; r.Hold && r.Mode == Merge {
		// One part alone could not tell which keys are repeated, or missing from the source.
		command, _ := json.Marshal([]any{view.Table, m.Keys, m.NullKeysMatch, m.LatestBy, m.Text.Source, m.Text.Params}) // They came from JSON.
		u.Group, u.Source = string(command), s
	}
	return u, check(s, r.Hold)
}

// mergeStatement is a merge whose new rows are written.
//
// It finds the rows to remove by joining the source with the head, so an OPTIMIZE that moved them does no harm.
// INVARIANT: the checks see to it that the head has the same matching rows as when the new rows were written,
// unless those take nothing from the table.
type mergeStatement struct {
	*merge
	rowChange
	// written holds the inserted rows and the copies of the updated ones.
	written *ingest.Upload
	// last is what the latest join decided, of the candidates that the table has in version at.
	last       *decision
	at         *snapshot.Snapshot
	candidates scan.Matches
	// suspects are rows of concurrent edits that may have a key of the source, each with the conflict if one does.
	suspects  []candidate
	conflicts []error
	// overtaken says that the statement takes in concurrent changes to rows, and that there were some.
	overtaken bool
}

func (m *merge) plan(ctx context.Context, tt *txn.TableTxn) (_ *txn.Statement, err error) {
	view := tt.Snapshot()
	s := &mergeStatement{merge: m, rowChange: rowChange{operation: snapshot.Merge}, at: view}
	if err := m.txn.AdmitWrite(m.boundBytes); err != nil {
		return nil, err
	}
	if s.candidates, err = m.findCandidates(ctx, view); err != nil {
		return nil, err
	}
	keys := make([]column.Leaf, len(m.keys))
	for i, k := range m.keys {
		keys[i] = k.Table.Leaf
	}
	record(m.txn, view, m.keyed, keys...)
	if s.written, s.last, err = m.write(ctx, candidatesOf(view, s.candidates)); err != nil {
		return nil, err
	}
	for _, r := range slices.Concat(m.rules[:]...) {
		r.computed, r.copied = nil, nil // Only writing needs them, and a transaction keeps each of its statements.
	}
	if s.uploads = []*ingest.Upload{s.written}; m.evolution != nil {
		s.uploads = []*ingest.Upload{m.evolution, s.written}
	}
	if m.Mode == Upsert {
		s.operation = snapshot.Upsert
	}
	return &txn.Statement{Validate: s.validator(tt), Apply: s.apply, Writes: s.writeSets, Upload: s.written, Report: s.report}, nil
}

// writeSets describes the rows that findCandidates looks for.
func (m *merge) writeSets(ctx context.Context) ([]txn.WriteSet, error) {
	err := m.loadKeys(ctx)
	sets := []txn.WriteSet{{Filter: m.keyed.Filter, Bytes: predicate.KeySetBytes(len(m.keys), m.source.Rows, m.join.BlockBytes)}}
	if m.unmatched != nil {
		sets = append(sets, txn.WriteSet{Filter: m.unmatched.Filter})
	}
	return sets, err
}

func (s *mergeStatement) report(o *txn.Outcome) {
	if o.Rows = new(s.source.Rows); s.Mode == Merge {
		updated := s.last.updated.Rows()
		o.Merged = &txn.Merged{Inserted: s.written.Rows - updated, Updated: updated, Deleted: s.removed - updated}
	}
	if s.Match.inSQL() { // Drivers take this for the count of changed rows.
		*o.Rows = o.Inserted + s.removed
	}
}

// validator returns the conflict rules of an update. Where that would take in a concurrent change
// to a matching row, a merge starts over. An upsert of whole rows need not, as it would write the same rows again.
func (s *mergeStatement) validator(tt *txn.TableTxn) txn.Check {
	replaced, startsOver := tt.Replaced(), tt.Snapshot().Exists() && includesConcurrentRows(tt)
	resolve := func(conflict error) error {
		if startsOver {
			return txn.Retriable(conflict)
		}
		return conflict
	}
	return func(ctx context.Context, other txn.Concurrent) error {
		switch err := cmp.Or(s.checkScope(other, s.table.Properties.ConflictScope), other.CheckColumns(s.named)); {
		case err != nil:
			return err
		case startsOver && other.ChangesColumns(other.Before):
			return resolve(other.Conflict("changed the columns"))
		case replaced || !other.ChangesRows():
			return nil
		case startsOver && s.collapses:
			s.overtaken = true
			return nil
		case s.unmatched != nil:
			if err := other.CheckRows(ctx, s.unmatched); err != nil {
				return resolve(err)
			}
		}
		return resolve(other.EachMatch(ctx, s.keyed, func(file *snapshot.File, rows *roaring.Bitmap, conflict error) {
			s.suspects, s.conflicts = append(s.suspects, candidate{file, rows}), append(s.conflicts, resolve(conflict))
		}))
	}
}

func (s *mergeStatement) apply(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
	// The suspects of all the edits are joined at once, since each join reads the whole source.
	if first, err := s.firstMatch(ctx, s.suspects); err != nil {
		return snapshot.Edit{}, err
	} else if first < len(s.suspects) {
		return snapshot.Edit{}, s.conflicts[first]
	}
	s.suspects, s.conflicts = nil, nil

	if err := s.moveTo(ctx, at); err != nil {
		return snapshot.Edit{}, err
	}
	edit, err := s.edit(ctx, at, s.last.removed)
	edit.Updated = maps.Clone(s.last.updated)
	maps.Copy(edit.Updated, s.written.Updated)
	return edit, err
}

// moveTo decides again, unless another version of the table has the same candidates.
func (s *mergeStatement) moveTo(ctx context.Context, at *snapshot.Snapshot) error {
	if at == s.at {
		return nil
	}
	candidates, err := s.findCandidates(ctx, at)
	if err == nil && !maps.EqualFunc(candidates, s.candidates, func(a, b *roaring.Bitmap) bool { return a.Equals(b) }) {
		s.last, err = s.decide(ctx, candidatesOf(at, candidates), nil)
		if err == nil && s.overtaken { // The change feed must still tell the updates from the inserts.
			s.written.Updated, err = s.replacing(ctx, candidatesOf(at, s.last.updated), s.written.Files)
		}
	}
	s.at, s.candidates = at, candidates
	return err
}

// candidate is rows of a file to which a clause may apply.
type candidate struct {
	file *snapshot.File
	rows *roaring.Bitmap
}

func candidatesOf(table *snapshot.Snapshot, matches scan.Matches) (candidates []candidate) {
	for _, id := range slices.Sorted(maps.Keys(matches)) {
		candidates = append(candidates, candidate{table.File(id), matches[id]})
	}
	return candidates
}

// findCandidates returns the rows that may have a key of the source, or that a clause wants if they have none.
func (m *merge) findCandidates(ctx context.Context, table *snapshot.Snapshot) (scan.Matches, error) {
	candidates, err := m.keyed.MatchTable(ctx, table)
	if err != nil || m.unmatched == nil {
		return candidates, err
	}
	others, err := m.unmatched.MatchTable(ctx, table)
	for id, rows := range others {
		if keyed := candidates[id]; keyed != nil {
			rows = roaring.Or(keyed, rows)
		}
		candidates[id] = rows
	}
	return candidates, err
}
