package dml

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/snapshot"
	"flightd/internal/task"
	"flightd/internal/txn"
)

// StartWrite begins a held append whose files another machine writes. Its report makes it a held upload like any other.
func (svc *Service) StartWrite(ctx context.Context, w txn.Write, sent *arrow.Schema) (started txn.Started, err error) {
	r := &PutRequest{Write: w, MustExist: true, Hold: true}
	_, err = svc.Run(ctx, w, auth.Write, func(c *txn.Call) (none txn.Outcome, _ error) {
		if !c.Txn.Explicit() {
			return none, fault.Invalid(`start_write needs a "transaction"`)
		}
		view, err := r.view(ctx, c)
		if err != nil {
			return none, err
		}
		planned, err := ingest.PlanTask(ctx, c.Txn, view, sent)
		if err != nil {
			return none, err
		}
		encoded, err := task.Encode(planned.Task)
		started = c.Txn.StartAttempt(&txn.Attempt{
			Table: view.Table,
			Probe: func(ctx context.Context) error { return planned.Probe.Verify(ctx, c.Txn.Store) },
			Finish: func(ctx context.Context, issued map[snapshot.FileID]bool, report []byte) (txn.Finished, error) {
				u, err := planned.Finish(ctx, issued, report)
				if err != nil {
					return txn.Finished{}, err
				}
				outcome, err := r.add(ctx, c, view, r.written(u))
				return txn.Finished{Held: outcome.Held, Rows: outcome.Rows}, err
			},
		}, encoded)
		return none, err
	})
	return started, err
}
