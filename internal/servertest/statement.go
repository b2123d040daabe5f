package servertest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/client"
)

// Statement is a request, with what it should do to a table's rows.
type Statement struct {
	// Action is empty for an upload, which sends Batch.
	Action string
	Body   client.Object
	Batch  arrow.RecordBatch

	// Removes, if set, picks the rows that go. Rewrites, if set, makes a new row of each.
	Removes  func(Row) bool
	Rewrites func(Row) Row
	Adds     []Row
	// Reads is true for update, delete, upsert and merge, which depend on the rows that Removes picks.
	Reads bool
	// Merges, if set, says what becomes of those rows: which ones go, and what is added.
	Merges func(matching []Row) (removed, added []Row)
}

// Action is any action, and leaves the rows as they are. The keys and values of its body alternate.
func Action(name string, body ...any) Statement { return Statement{Action: name}.With(body...) }

// Upload sends a batch, and says nothing of its effect.
func Upload(batch arrow.RecordBatch) Statement { return Statement{Batch: batch}.With() }

// With returns the statement with more keys in its body. Keys and values alternate.
func (s Statement) With(pairs ...any) Statement {
	body := client.Object{}
	maps.Copy(body, s.Body)
	for pair := range slices.Chunk(pairs, 2) {
		body[pair[0].(string)] = pair[1]
	}
	s.Body = body
	return s
}

// In returns the statement as part of a transaction.
func (s Statement) In(transaction string) Statement { return s.With("transaction", transaction) }

func (s Statement) String() string { return fmt.Sprintf("%s %v %v", s.Action, s.Body, s.Adds) }

// Apply returns the sorted rows after the statement, and those that it removes or adds.
func (s Statement) Apply(rows []Row) (after, touched []Row) {
	added := slices.Clone(s.Adds)
	if s.Removes != nil {
		touched, rows = Filter{Matches: s.Removes}.Split(rows)
	}
	if s.Merges != nil {
		matching := touched
		touched, added = s.Merges(matching)
		rows = append(rows, slices.DeleteFunc(matching, func(r Row) bool { return slices.Contains(touched, r) })...)
	}
	if s.Rewrites != nil {
		for _, row := range touched {
			added = append(added, s.Rewrites(row))
		}
	}
	return Sorted(slices.Concat(rows, added)), append(touched, added...)
}

// After returns the sorted rows that some statements leave.
func After(rows []Row, statements ...Statement) []Row {
	for _, s := range statements {
		rows, _ = s.Apply(rows)
	}
	return Sorted(rows)
}

func putting(mode string, removes func(Row) bool, rows []Row) Statement {
	return Statement{Batch: Batch(Schema, rows...), Adds: rows, Removes: removes}.With("mode", mode)
}

// Append adds rows.
func Append(rows ...Row) Statement { return putting("append", nil, rows) }

// Overwrite replaces all rows.
func Overwrite(rows ...Row) Statement { return putting("overwrite", All.Matches, rows) }

// OverwriteWhere replaces the matching rows.
func OverwriteWhere(f Filter, rows ...Row) Statement {
	return putting("overwrite", f.Matches, rows).With("where", f.SQL)
}

// OverwritePartitions replaces partitions of a table that is partitioned by p.
func OverwritePartitions(rows ...Row) Statement {
	return putting("overwrite_partitions", sharing(rows, func(r Row) int64 { return r.P }), rows)
}

// Upsert replaces rows by id.
func Upsert(rows ...Row) Statement {
	s := putting("upsert", sharing(rows, func(r Row) int64 { return r.ID }), rows).With("on", "id")
	s.Reads = true
	return s
}

// Merge deletes the rows of an id if it is sent with a v of 0, and otherwise raises their v to the one sent. It inserts
// the other ids. Of the rows whose id it lacks, it deletes those that match stale, which may be nil.
func Merge(stale *Filter, rows ...Row) Statement {
	clauses := "WHEN MATCHED AND s.v = 0 THEN DELETE WHEN MATCHED AND s.v > t.v THEN UPDATE SET v = s.v WHEN NOT MATCHED THEN INSERT *"
	if stale != nil {
		clauses += " WHEN NOT MATCHED BY SOURCE AND " + stale.SQL + " THEN DELETE"
	}
	id := func(r Row) int64 { return r.ID }
	s := putting("merge", func(r Row) bool { return sharing(rows, id)(r) || stale != nil && stale.Matches(r) }, rows)
	s.Reads, s.Merges = true, func(matching []Row) (removed, added []Row) {
		_, added = Filter{Matches: sharing(matching, id)}.Split(rows)
		for _, old := range matching {
			switch i := slices.IndexFunc(rows, sharing([]Row{old}, id)); {
			case i < 0 || rows[i].V == 0:
				removed = append(removed, old)
			case rows[i].V > old.V:
				removed, added = append(removed, old), append(added, Row{old.ID, old.P, rows[i].V, old.X})
			}
		}
		return removed, added
	}
	return s.With("on", "id", "clauses", clauses)
}

func sharing(rows []Row, key func(Row) int64) func(Row) bool {
	return func(r Row) bool {
		return slices.ContainsFunc(rows, func(other Row) bool { return key(other) == key(r) })
	}
}

// Truncate removes all rows.
func Truncate() Statement { return Statement{Action: "truncate", Removes: All.Matches} }

// Delete removes the matching rows.
func Delete(f Filter) Statement {
	return Statement{Action: "delete", Removes: f.Matches, Reads: true}.With("where", f.SQL)
}

// Set gives a column of the matching rows the value of an expression, as rewrite does.
func Set(f Filter, column, expression string, rewrite func(Row) Row) Statement {
	return Statement{Action: "update", Removes: f.Matches, Rewrites: rewrite, Reads: true}.
		With("where", f.SQL, "set", client.Object{column: expression})
}

// Update adds to v in the matching rows.
func Update(f Filter, by int64) Statement {
	return Set(f, "v", fmt.Sprintf("v + (%d)", by), func(r Row) Row {
		r.V += by
		return r
	})
}

// Optimize is an incremental OPTIMIZE.
func Optimize() Statement { return Action("optimize") }

// Create makes a table of Schema, on which nothing runs in the background. Its arguments are
// further properties, whose names and values alternate.
func Create(properties ...any) Statement {
	return Action("create_table", "schema", client.EncodeSchema(Schema),
		"properties", Statement{}.With("auto_optimize", false).With(properties...).Body)
}
