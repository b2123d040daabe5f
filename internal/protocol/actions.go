// Package protocol is the JSON front: it turns tickets, commands and action bodies into typed
// requests, and runs them. docs/protocol.md describes the JSON.
package protocol

import (
	"context"

	"flightd/internal/backup/export"
	"flightd/internal/db"
	"flightd/internal/sql"
)

// Action is one kind of DoAction.
type Action struct {
	Name, Description string
	// Run returns the outcome. It may send other results first.
	Run func(ctx context.Context, body []byte, send func(any) error) (any, error)
}

// Front runs JSON requests on a store.
type Front struct{ DB *db.DB }

// Actions lists all the actions.
func (f Front) Actions() []Action {
	d := f.DB
	return []Action{
		unary("create_table", "Create a table from a schema, with cluster_by, partition_by and properties.", f.create),
		unary("alter_table", "Change a table's keys, properties, columns or name, with no rewrite.", f.alter),
		unary("drop_table", "Remove a table and all its versions.", f.drop),
		unary("truncate", "Remove all rows.", f.truncate),
		unary("describe", "Show a table's version, size, columns, keys and properties.", atVersion(d.Inspect.Describe)),
		unary("files", "List the data files, with their statistics.", atVersion(d.Inspect.Files)),
		unary("explain", "Count the files, row groups and rows that a scan would read.", f.explain),
		streaming("optimize", "Cluster new rows and merge small files; with full, rebuild. Streams progress.", f.optimize),
		unary("clustering_quality", "Report how well files can be skipped on each key.", f.quality),
		unary("advise_clustering", "Rank sets of keys by what the table's filters would read.", f.advise),
		unary("layout_picture", "Draw the files' boxes on one or two columns, as SVG.", f.picture),
		unary("delete", "Remove the rows that match where.", f.delete),
		unary("update", "Set columns of the rows that match where.", f.update),
		unary("begin", "Start a serializable transaction.", f.begin),
		unary("commit", "Commit a transaction.", d.Txns.Commit),
		unary("rollback", "Abandon a transaction.", d.Txns.Rollback),
		unary("keep_alive", "Keep a transaction from expiring.", f.keepAlive),
		unary("accept", "Add held uploads, or a finished plan, to their transaction.", f.accept),
		unary("plan_optimize", "Begin an optimize whose tasks run on other machines.", f.planOptimize),
		unary("start_task", "Begin an attempt at a task of plan_optimize.", d.Maintain.StartTask),
		unary("start_write", "Begin an attempt at a held append, whose files another machine writes.", f.startWrite),
		unary("probe_store", "Check that an attempt has reached the server's store.", d.Txns.ProbeStore),
		unary("task_file", "Give an attempt the id for a new file.", d.Txns.TaskFile),
		unary("finish_task", "Check an attempt's report.", d.Txns.FinishTask),
		unary("history", "List a table's commits, newest first.", d.Inspect.History),
		unary("restore", "Go back to an earlier version, as a new commit.", f.restore),
		unary("vacuum", "Forget old versions and delete the files that only they held.", f.vacuum),
		streaming("backup", "Stream the manifest, and the data files that the caller lacks, for flightd backup.", f.backup),
		unary(RoleAction, "Say whether this server is the primary, a standby or a replica, and how far it lags.", f.role),
		unary("report_filters", "Add a follower's filters to the primary's summary. Only servers call it.", f.reportFilters),
		streaming("sql", "Run a SQL statement. The outcome is that of the matching action, or a SELECT's ticket.", f.sql),
	}
}

func streaming[In, Out any](name, description string, run func(context.Context, In, func(any) error) (Out, error)) Action {
	return Action{name, description, func(ctx context.Context, body []byte, send func(any) error) (any, error) {
		request, err := Decode[In]("the body of "+name, body)
		if err != nil {
			return nil, err
		}
		return run(ctx, request, send)
	}}
}

func unary[In, Out any](name, description string, run func(context.Context, In) (Out, error)) Action {
	return streaming(name, description, func(ctx context.Context, request In, _ func(any) error) (Out, error) {
		return run(ctx, request)
	})
}

func (f Front) begin(ctx context.Context, _ struct{}) (any, error) {
	if err := f.DB.Role.Writable(); err != nil {
		return nil, err
	}
	id, err := f.DB.Txns.Begin(ctx)
	return map[string]string{"transaction": id}, err
}

type transactionBody struct {
	Transaction string `json:"transaction"`
}

func (f Front) keepAlive(ctx context.Context, r transactionBody) (any, error) {
	return map[string]float64{"idle_seconds": f.DB.Txns.IdleTimeout.Seconds()}, f.DB.Txns.KeepAlive(ctx, r.Transaction)
}

type acceptBody struct {
	transactionBody
	Held []string `json:"held"`
}

func (f Front) accept(ctx context.Context, r acceptBody) (any, error) {
	outcomes, err := f.DB.Txns.Accept(ctx, r.Transaction, r.Held)
	return map[string]any{"outcomes": outcomes}, err
}

func (f Front) backup(ctx context.Context, r export.Request, send func(any) error) (export.Outcome, error) {
	if err := f.DB.Role.Writable(); err != nil { // A follower cannot keep the files from vacuum.
		return export.Outcome{}, err
	}
	return export.Run(ctx, f.DB.Txns.Env, r, func(p export.Piece) error { return send(p) })
}

func (f Front) sql(ctx context.Context, r sql.Request, send func(any) error) (any, error) {
	r.Progress = progressTo(send)
	result, err := sql.Run(ctx, f.DB, r)
	if err != nil {
		return nil, err
	}
	result.Close()
	return result.Outcome, nil
}
