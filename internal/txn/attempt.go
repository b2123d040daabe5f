package txn

import (
	"context"
	"sync"

	"flightd/internal/snapshot"
)

// An Attempt is one run of a task on another machine. Its file ids are its own, so that two attempts at one task write
// different files. The files belong to the transaction, which at its end deletes those that it did not commit.
type Attempt struct {
	Table snapshot.TableID
	// Probe, if set, checks that the other machine has reached the store.
	Probe func(context.Context) error
	// Finish checks a report against the ids that were issued, and keeps it. It succeeds at most once.
	Finish func(ctx context.Context, issued map[snapshot.FileID]bool, report []byte) (Finished, error)

	txn *Txn

	mu       sync.Mutex
	issued   map[snapshot.FileID]bool
	finished *Finished
}

// Started is the outcome of start_task and start_write. For a task that is finished it has no attempt.
type Started struct {
	Attempt string `json:"attempt,omitempty"`
	Store   string `json:"store,omitempty"`
	Task    []byte `json:"task,omitempty"`
}

// StartAttempt keeps an attempt at an encoded task until the transaction ends.
func (t *Txn) StartAttempt(a *Attempt, task []byte) Started {
	a.txn, a.issued = t, map[snapshot.FileID]bool{}
	return Started{t.Stage(a), t.Store.Locate(""), task}
}

// AttemptRequest names an attempt.
type AttemptRequest struct {
	Transaction string `json:"transaction"`
	Attempt     string `json:"attempt"`
}

// ProbeStore runs an attempt's Probe.
func (m *Manager) ProbeStore(ctx context.Context, r AttemptRequest) (struct{}, error) {
	return WithStaged(ctx, m, r.Transaction, r.Attempt, func(a *Attempt) (none struct{}, err error) {
		if a.Probe != nil {
			err = a.Probe(ctx)
		}
		return none, err
	})
}

// Issued is the outcome of task_file.
type Issued struct {
	File snapshot.FileID `json:"file"`
}

// TaskFile gives an attempt the id for a new file.
func (m *Manager) TaskFile(ctx context.Context, r AttemptRequest) (Issued, error) {
	return WithStaged(ctx, m, r.Transaction, r.Attempt, func(a *Attempt) (Issued, error) {
		id, err := a.txn.NewFile(ctx, a.Table)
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

// Finished is the outcome of finish_task. For a write it is that of a held upload.
type Finished struct {
	Held string `json:"held,omitempty"`
	Rows *int64 `json:"rows,omitempty"`
}

// FinishTask takes an attempt's report. A repeat returns the first outcome, so no file can be added twice.
func (m *Manager) FinishTask(ctx context.Context, r FinishRequest) (Finished, error) {
	return WithStaged(ctx, m, r.Transaction, r.Attempt, func(a *Attempt) (Finished, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.finished != nil {
			return *a.finished, nil
		}
		if err := m.Store.SyncDir(ctx, a.Table.Dir()); err != nil {
			return Finished{}, err
		}
		finished, err := a.Finish(ctx, a.issued, r.Report)
		if err == nil {
			a.finished = &finished
		}
		return finished, err
	})
}
