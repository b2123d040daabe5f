package flightsvc

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"flightd/internal/fault"
	"flightd/internal/sql"
	"flightd/internal/table"
)

type action struct {
	name, description string
	// run returns the outcome. It may send other results first.
	run func(ctx context.Context, body []byte, send func(any) error) (any, error)
}

func actions(db *table.DB) []action {
	begin := func(ctx context.Context, _ struct{}) (map[string]string, error) {
		id, err := db.Begin(ctx)
		return map[string]string{"transaction": id}, err
	}
	optimize := func(ctx context.Context, r table.OptimizeRequest, send func(any) error) (table.Outcome, error) {
		return db.Optimize(ctx, r, progressTo(send))
	}
	backup := func(ctx context.Context, r table.BackupRequest, send func(any) error) (table.BackedUp, error) {
		return db.Backup(ctx, r, func(p table.Piece) error { return send(p) })
	}
	runSQL := func(ctx context.Context, r sql.Request, send func(any) error) (any, error) {
		r.Progress = progressTo(send)
		result, err := sql.Run(ctx, db, r)
		if err != nil {
			return nil, err
		}
		result.Close()
		return result.Outcome, nil
	}
	return []action{
		simple("create_table", "Create a table from a schema, with cluster_by, partition_by and properties.", db.Create),
		simple("alter_table", "Change a table's keys, properties or columns, with no rewrite.", db.Alter),
		simple("drop_table", "Remove a table and all its versions.", db.Drop),
		simple("truncate", "Remove all rows.", db.Truncate),
		simple("describe", "Show a table's version, size, columns, keys and properties.", db.Describe),
		simple("files", "List the data files, with their statistics.", db.Files),
		simple("explain", "Count the files, row groups and rows that a scan would read.", db.Explain),
		streaming("optimize", "Cluster new rows and merge small files; with full, rebuild. Streams progress.", optimize),
		simple("clustering_quality", "Report how well files can be skipped on each key.", db.Quality),
		simple("advise_clustering", "Rank sets of keys by what the latest scans would read.", db.Advise),
		simple("layout_picture", "Draw the files' boxes on one or two columns, as SVG.", db.Picture),
		simple("delete", "Remove the rows that match where.", db.Delete),
		simple("update", "Set columns of the rows that match where.", db.Update),
		simple("begin", "Start a serializable transaction.", begin),
		simple("commit", "Commit a transaction.", db.Commit),
		simple("rollback", "Abandon a transaction.", db.Rollback),
		simple("keep_alive", "Keep a transaction from expiring.", db.KeepAlive),
		simple("accept", "Add held uploads, or a finished plan, to their transaction.", db.Accept),
		simple("plan_optimize", "Begin an optimize whose tasks run on other machines.", db.PlanOptimize),
		simple("start_task", "Begin an attempt at a task of plan_optimize.", db.StartTask),
		simple("task_file", "Give an attempt the id for a new file.", db.TaskFile),
		simple("finish_task", "Check an attempt's report.", db.FinishTask),
		simple("history", "List a table's commits, newest first.", db.History),
		simple("restore", "Go back to an earlier version, as a new commit.", db.Restore),
		simple("vacuum", "Forget old versions and delete the files that only they held.", db.Vacuum),
		streaming("backup", "Stream the manifest, and the data files that the caller lacks, for flightd backup.", backup),
		streaming("sql", "Run a SQL statement. The outcome is that of the matching action, or a SELECT's ticket.", runSQL),
	}
}

func progressTo(send func(any) error) func(table.Progress) {
	return func(p table.Progress) {
		_ = send(map[string]table.Progress{"progress": p}) // A client that left cancels ctx.
	}
}

func streaming[In, Out any](name, description string, run func(context.Context, In, func(any) error) (Out, error)) action {
	return action{name, description, func(ctx context.Context, body []byte, send func(any) error) (any, error) {
		request, err := decode[In](fmt.Sprintf("the body of %s", name), body)
		if err != nil {
			return nil, err
		}
		return run(ctx, request, send)
	}}
}

func simple[In, Out any](name, description string, run func(context.Context, In) (Out, error)) action {
	return streaming(name, description, func(ctx context.Context, request In, _ func(any) error) (Out, error) {
		return run(ctx, request)
	})
}

func (s *service) DoAction(request *flight.Action, stream flight.FlightService_DoActionServer) error {
	if handled, err := s.doFlightSQLAction(request, stream); handled {
		return err
	}
	names := make([]string, len(s.actions))
	for i, a := range s.actions {
		names[i] = a.name
	}
	i, err := fault.Lookup("action", request.Type, names)
	if err != nil {
		return err
	}
	nameCall(stream.Context(), s.actions[i].name)
	send := func(result any) error {
		body, err := json.Marshal(result)
		if err != nil {
			return err
		}
		return stream.Send(&flight.Result{Body: body})
	}
	outcome, err := s.actions[i].run(stream.Context(), request.Body, send)
	if err != nil {
		return err
	}
	return send(outcome)
}

func (s *service) ListActions(_ *flight.Empty, stream flight.FlightService_ListActionsServer) error {
	for _, a := range s.actions {
		if err := stream.Send(&flight.ActionType{Type: a.name, Description: a.description}); err != nil {
			return err
		}
	}
	for _, a := range flightSQLActions {
		if err := stream.Send(&flight.ActionType{Type: a.name, Description: a.description}); err != nil {
			return err
		}
	}
	return nil
}
