package ingest

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/task"
	"flightd/internal/txn"
	"flightd/internal/vec"
)

// A Task is an append that another machine writes. That has no rights over the table, so the server
// settles the columns first, and afterwards takes only files and new categories from it.
type Task struct {
	Table       snapshot.TableID
	Schema      *snapshot.Schema
	PartitionBy []int32
	Probe       task.Probe
}

// taskReport is what a Task made.
type taskReport struct {
	Files []*snapshot.File
	// Schema has the categories as the rows left them.
	Schema *snapshot.Schema
}

// Run is the other machine's Write. It returns the report that Planned.Finish takes.
func (t Task) Run(ctx context.Context, env Env, source vec.Stream) ([]byte, error) {
	w, err := newStreamWriter(ctx, env, t.Table, t.Schema, source.Schema, conform.Options{PartitionBy: t.PartitionBy})
	if err != nil {
		return nil, err
	}
	files, _, err := w.write(ctx, source, nil)
	if err != nil {
		return nil, err
	}
	return task.Encode(taskReport{files, w.Schema()})
}

// Planned is a Task as the server keeps it.
type Planned struct {
	Task
	upload *Upload
}

// PlanTask makes the checks of Write that need no rows, and offers the task's probe.
func PlanTask(ctx context.Context, t *txn.Txn, base *snapshot.Snapshot, sent *arrow.Schema) (*Planned, error) {
	u := &Upload{txn: t, base: base, sent: sent}
	w, err := u.start(ctx)
	if err != nil {
		return nil, err
	}
	u.finish(w.Converter, nil)
	p := &Planned{Task{base.Table, u.definition.Schema, u.definition.PartitionBy, task.Probe{Text: rand.Text()}}, u}
	for _, path := range []*string{&p.Probe.FromServer, &p.Probe.FromExecutor} {
		id, err := t.NewFile(ctx, base.Table)
		if err != nil {
			return nil, err
		}
		*path = base.Table.Path(id)
	}
	return p, p.Probe.Offer(ctx, t.Store)
}

// Finish checks a report, and returns what Write would have for the same rows.
func (p *Planned) Finish(ctx context.Context, issued map[snapshot.FileID]bool, encoded []byte) (*Upload, error) {
	var report taskReport
	if err := task.Decode("report", encoded, &report); err != nil {
		return nil, err
	}
	u := *p.upload
	converter, err := conform.NewConverter(p.Schema, u.sent, conform.Options{PartitionBy: p.PartitionBy})
	if err != nil {
		return nil, err
	}
	// A dictionary column's indices widen with its categories, but its plain type stays.
	if report.Schema == nil || !slices.EqualFunc(p.Schema.Fields(), report.Schema.Fields(), column.Field.SameType) {
		return nil, fault.Invalid("the report has other columns than its task")
	}
	if err := converter.JoinCategories(report.Schema); err != nil {
		return nil, err
	}
	if err := task.CheckFiles(ctx, u.txn.Store, p.Table, issued, report.Files, func(f *snapshot.File) bool {
		return f.Cluster == nil && (f.Partition == "") == (len(p.PartitionBy) == 0)
	}); err != nil {
		return nil, err
	}
	u.finish(converter, report.Files)
	return &u, nil
}
