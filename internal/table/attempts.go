package table

import (
	"context"
	"maps"
	"sync"

	"flightd/internal/fault"
	"flightd/internal/rewrite"
	"flightd/internal/snapshot"
)

// An attempt is one run of a task. Its file ids are its own, so that twins cannot meet in the store,
// and they belong to the transaction, which at its end deletes the files that it did not commit.
type attempt struct {
	task task
	job  *job

	mu     sync.Mutex
	issued map[snapshot.FileID]bool
}

// StartRequest is the body of start_task.
type StartRequest struct {
	Transaction string `json:"transaction"`
	Plan        string `json:"plan"`
	Task        int    `json:"task"`
}

// Started is the outcome of start_task. For a task that is finished it has no attempt.
type Started struct {
	Attempt string `json:"attempt,omitempty"`
	Store   string `json:"store,omitempty"`
	Task    []byte `json:"task,omitempty"`
}

// StartTask begins an attempt, and returns what rewrite.RunTask needs.
func (db *DB) StartTask(ctx context.Context, r StartRequest) (Started, error) {
	return withHeld(ctx, db, r.Transaction, r.Plan, func(p *taskPlan) (Started, error) {
		if r.Task < 0 || r.Task >= len(p.tasks) {
			return Started{}, fault.Invalid("there is no task %d: the plan has %d, counted from 0", r.Task, len(p.tasks))
		}
		t := p.tasks[r.Task]
		if t.finished() {
			return Started{}, nil
		}
		encoded, err := rewrite.EncodeTask(p.view.Schema, t.bin, t.shard)
		a := &attempt{task: t, job: p.job, issued: map[snapshot.FileID]bool{}}
		return Started{p.job.hold(a), db.store.Locate(""), encoded}, err
	})
}

// AttemptRequest is the body of task_file.
type AttemptRequest struct {
	Transaction string `json:"transaction"`
	Attempt     string `json:"attempt"`
}

// Issued is the outcome of task_file.
type Issued struct {
	File snapshot.FileID `json:"file"`
}

// TaskFile gives an attempt the id for a new file.
func (db *DB) TaskFile(ctx context.Context, r AttemptRequest) (Issued, error) {
	return withHeld(ctx, db, r.Transaction, r.Attempt, func(a *attempt) (Issued, error) {
		id, err := a.job.newFile(ctx, a.task.table())
		if err != nil {
			return Issued{}, err
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.issued[id] = true
		return Issued{id}, nil
	})
}

// FinishRequest is the body of finish_task.
type FinishRequest struct {
	AttemptRequest
	Report []byte `json:"report"`
}

// FinishTask checks an attempt's report. The first good one of each task counts.
func (db *DB) FinishTask(ctx context.Context, r FinishRequest) (struct{}, error) {
	return withHeld(ctx, db, r.Transaction, r.Attempt, func(a *attempt) (none struct{}, _ error) {
		a.mu.Lock()
		issued := maps.Clone(a.issued)
		a.mu.Unlock()
		report, err := rewrite.CheckReport(ctx, db.store, a.task.bin, issued, r.Report)
		if err != nil {
			return none, err
		}
		if err := db.store.SyncDir(ctx, a.task.table().Dir()); err != nil {
			return none, err
		}
		a.task.finish(ctx, a.job, report)
		return none, nil
	})
}
