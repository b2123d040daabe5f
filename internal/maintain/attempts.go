package maintain

import (
	"context"
	"maps"
	"sync"

	"flightd/internal/fault"
	"flightd/internal/rewrite"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
)

// An attempt is one run of a task. Its file ids are its own, so that two attempts at one task write
// different files. The files belong to the transaction, which at its end deletes those that it did not commit.
type attempt struct {
	task task
	txn  *txn.Txn

	mu     sync.Mutex
	issued map[snapshot.FileID]bool
}

// StartRequest names a task of a plan.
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
func (svc *Service) StartTask(ctx context.Context, r StartRequest) (Started, error) {
	return txn.WithStaged(ctx, svc.Manager, r.Transaction, r.Plan, func(p *taskPlan) (Started, error) {
		if r.Task < 0 || r.Task >= len(p.tasks) {
			return Started{}, fault.Invalid("there is no task %d: the plan has %d, counted from 0", r.Task, len(p.tasks))
		}
		t := p.tasks[r.Task]
		if t.finished() {
			return Started{}, nil
		}
		encoded, err := rewrite.EncodeTask(p.view.Schema, t.bin, t.shard)
		a := &attempt{task: t, txn: p.Txn, issued: map[snapshot.FileID]bool{}}
		return Started{p.Txn.Stage(a), svc.Store.Locate(""), encoded}, err
	})
}

// AttemptRequest names an attempt.
type AttemptRequest struct {
	Transaction string `json:"transaction"`
	Attempt     string `json:"attempt"`
}

// Issued is the outcome of task_file.
type Issued struct {
	File snapshot.FileID `json:"file"`
}

// TaskFile gives an attempt the id for a new file.
func (svc *Service) TaskFile(ctx context.Context, r AttemptRequest) (Issued, error) {
	return txn.WithStaged(ctx, svc.Manager, r.Transaction, r.Attempt, func(a *attempt) (Issued, error) {
		id, err := a.txn.NewFile(ctx, a.task.table())
		if err != nil {
			return Issued{}, err
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.issued[id] = true
		return Issued{id}, nil
	})
}

// FinishRequest holds the report of an attempt that has written its files.
type FinishRequest struct {
	AttemptRequest
	Report []byte `json:"report"`
}

// FinishTask checks an attempt's report. The first good one of each task counts.
func (svc *Service) FinishTask(ctx context.Context, r FinishRequest) (struct{}, error) {
	return txn.WithStaged(ctx, svc.Manager, r.Transaction, r.Attempt, func(a *attempt) (none struct{}, _ error) {
		a.mu.Lock()
		issued := maps.Clone(a.issued)
		a.mu.Unlock()
		report, err := rewrite.CheckReport(ctx, svc.Store, a.task.bin, issued, r.Report)
		if err != nil {
			return none, err
		}
		if err := svc.Store.SyncDir(ctx, a.task.table().Dir()); err != nil {
			return none, err
		}
		a.task.finish(ctx, a.txn, report)
		return none, nil
	})
}
