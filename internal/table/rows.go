package table

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/expr"
	"flightd/internal/snapshot"
	"flightd/manifest"
	"flightd/scan"
)

// rowChange removes rows and adds uploads. Every statement that changes rows is one.
//
// It finds the rows to remove by running its filter on the head, so an OPTIMIZE that moved them
// meanwhile does no harm. That is sound because its guards see every row that was added or
// removed, and every change to a column that the filter names.
type rowChange struct {
	operation snapshot.Operation
	// matcher picks rows to remove, and replaces picks whole files. Either may be nil.
	matcher  *scan.Matcher
	replaces func(*snapshot.File) bool
	uploads  []*upload

	// removed and partitions describe the last edit.
	removed    int64
	partitions map[expr.Key]bool
}

func (c *rowChange) apply(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
	edit := snapshot.Edit{Operation: c.operation}
	c.removed, c.partitions = 0, map[expr.Key]bool{}
	defined := at
	for _, u := range c.uploads {
		definition, err := u.fit(ctx, defined)
		if err != nil {
			return edit, err
		}
		if definition != defined.Definition {
			edit.Definition = definition
			defined = at.Apply(snapshot.Edit{Definition: definition})
		}
		edit.Add = append(edit.Add, u.files...)
	}
	for _, file := range edit.Add {
		c.partitions[file.Partition] = true
	}

	if c.replaces != nil {
		for file := range at.Files() {
			if c.replaces(file) {
				edit.Remove = append(edit.Remove, file.ID)
				c.removed += file.LiveRows()
			}
		}
	}
	if c.matcher == nil {
		return edit, nil
	}
	matches, err := c.matcher.MatchTable(ctx, at)
	c.removed = matches.Rows()
	edit.Delete = map[snapshot.FileID]*roaring.Bitmap{}
	for _, id := range slices.Sorted(maps.Keys(matches)) {
		file := at.File(id)
		c.partitions[file.Partition] = true
		if int64(matches[id].GetCardinality()) == file.LiveRows() {
			edit.Remove = append(edit.Remove, id)
		} else {
			edit.Delete[id] = matches[id]
		}
	}
	return edit, err
}

// step returns the change as a step that conflicts with nothing but a change to the columns
// of its filter.
func (c *rowChange) step() *step {
	s := &step{apply: c.apply, blind: c.matcher == nil, where: c.matcher}
	if c.matcher != nil {
		s.guard = func(_ context.Context, r rival) error { return r.keepsColumns(c.matcher.Filter.Fields()) }
	}
	return s
}

// catchesUp reports whether a statement takes in the rows that rivals add, and does not conflict.
func (d *draft) catchesUp() bool {
	return !d.job.explicit && d.view().Properties.ConflictScope == snapshot.RowScope
}

// guardedStep returns the change as a step under the rules of update, delete and upsert.
func (c *rowChange) guardedStep(d *draft, scope snapshot.Scope) *step {
	s := c.step()
	keepsColumns := s.guard
	strict := !d.replaced && (d.job.explicit || scope == snapshot.PartitionScope)
	s.guard = func(ctx context.Context, r rival) error {
		if err := r.keepsHistory(); err != nil {
			return err
		}
		if scope == snapshot.PartitionScope {
			if err := r.keepsPartitions(c.partitions); err != nil {
				return err
			}
		}
		if err := keepsColumns(ctx, r); err != nil || !strict {
			return err
		}
		return r.keepsRows(ctx, c.matcher)
	}
	return s
}

// clearing returns the step that removes all rows, and adds the uploads.
func clearing(operation snapshot.Operation, uploads ...*upload) (*rowChange, *step) {
	c := &rowChange{operation: operation, replaces: func(*snapshot.File) bool { return true }, uploads: uploads}
	s := c.step()
	s.reset = resetBy(operation, 0)
	return c, s
}

func resetBy(operation snapshot.Operation, to int64) *manifest.Reset {
	return &manifest.Reset{Mark: manifest.Mark{Operation: operation}, To: to}
}

// reporting makes a step report a count as it stands after the last apply.
func (s *step) reporting(rows *int64) *step {
	s.report = func(o *Outcome) { o.Rows = new(*rows) }
	return s
}
