package protocol

import (
	"context"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/role"
	"flightd/internal/snapshot"
	"flightd/internal/workload"
)

// RoleAction is the one action that a server answers when it has lost touch with its store.
const RoleAction = "role"

type roleBody struct {
	CatchUp bool `json:"catch_up,omitempty"`
}

func (f Front) role(ctx context.Context, r roleBody) (role.Status, error) {
	_, err := auth.Caller(ctx)
	if err == nil && r.CatchUp {
		err = f.DB.Role.CatchUp(ctx)
	}
	return f.DB.Role.Status(), err
}

// FilterReport is the body of report_filters: the filters that a follower has seen since its last report.
type FilterReport struct {
	Table   snapshot.TableID  `json:"table_id"`
	Summary *workload.Summary `json:"summary"`
}

func (f Front) reportFilters(ctx context.Context, r FilterReport) (struct{}, error) {
	if caller, err := auth.Caller(ctx); err != nil {
		return struct{}{}, err
	} else if caller != auth.Follower {
		return struct{}{}, fault.Denied("only a standby or a replica of this server's store may report filters")
	}
	err := f.DB.Role.Writable()
	if err == nil {
		f.DB.Txns.Workload.Merge(r.Table, r.Summary)
	}
	return struct{}{}, err
}
