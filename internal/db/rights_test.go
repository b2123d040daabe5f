package db_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/auth"
	"flightd/internal/client"
	"flightd/internal/db"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/protocol"
	"flightd/internal/query"
	. "flightd/internal/servertest"
	"flightd/internal/snapshot"
	"flightd/internal/sql"
	"flightd/internal/store"
	"flightd/internal/txn"
	"flightd/internal/vec"
)

// TestNoOperationRunsWithoutAPrincipal goes through the list of actions, so it covers new ones.
func TestNoOperationRunsWithoutAPrincipal(t *testing.T) {
	s, ctx := filled(t), t.Context()
	front := protocol.Front{DB: s.DB}
	require.Empty(t, s.DB.Inspect.List(ctx))

	// These bodies take each request past its checks of form.
	bodies := map[string]object{
		"create_table": {"table": "t", "schema": client.EncodeSchema(Schema)}, "alter_table": {"table": "t", "cluster_by": []string{}},
		"start_write": {"table": "t", "schema": client.EncodeSchema(Schema)}, "restore": {"table": "t", "version": 1}, "delete": {"table": "t", "where": "true"},
		"update": {"table": "t", "where": "true", "set": object{"v": "1"}}, "sql": {"statement": "SELECT * FROM t"},
		"accept": {"transaction": "x", "held": []string{"x"}}, "begin": {}, "backup": {}, "role": {}, "report_filters": {},
	}
	for _, name := range strings.Fields("commit rollback keep_alive start_task probe_store task_file finish_task") {
		bodies[name] = object{"transaction": "x"}
	}
	for _, action := range front.Actions() {
		body, special := bodies[action.Name]
		if !special {
			body = object{"table": "t"}
		}
		text, _ := json.Marshal(body)
		_, err := action.Run(ctx, text, func(any) error { return nil })
		require.ErrorIs(t, err, fault.ErrUnauthenticated, action.Name)
	}

	w, ticket := txn.Write{Table: "t"}, protocol.Ticket{At: protocol.At{Table: "t"}}
	for i, err := range []error{
		second(front.Scan(ctx, ticket)), second(front.Schema(ctx, ticket)),
		second(front.Put(ctx, protocol.PutCommand{Write: w}, vec.Stream{})),
		second(s.DB.DDL.CreateFrom(ctx, w, ingest.NewTable{}, vec.Stream{})),
		second(s.DB.Txns.Replay(ctx, w)), second(s.DB.Txns.RunNoChange(ctx, w)),
	} {
		require.ErrorIs(t, err, fault.ErrUnauthenticated, i)
	}
}

func second[T any](_ T, err error) error { return err }

func TestAStoreOpenedToReadChangesNothing(t *testing.T) {
	s := filled(t)
	s.Stop()
	ctx := auth.With(t.Context(), auth.Owner)
	orphan := snapshot.TableID(1).Path(999)
	require.NoError(t, store.Put(ctx, s.Store, orphan, nil))
	s.Store.Intercept(func(op Op, do func() error) error {
		assert.Contains(t, []string{"List", "ReadAt"}, op.Kind, op.Path)
		return do()
	})
	opened, err := db.OpenToRead(ctx, s.Options)
	require.NoError(t, err)
	defer func() { require.NoError(t, opened.Close()) }()

	result, err := sql.Run(ctx, opened, sql.Request{Statement: "SELECT * FROM t WHERE p = 1"})
	require.NoError(t, err)
	defer result.Close()
	var rows int64
	require.NoError(t, result.Each(func(batch arrow.RecordBatch) error {
		rows += batch.NumRows()
		return nil
	}))
	require.EqualValues(t, 6, rows)
	description, err := opened.Inspect.Describe(ctx, query.At{Table: "t"})
	require.NoError(t, err)
	require.EqualValues(t, 12, description.Rows)

	for _, statement := range []string{"DELETE FROM t", "DROP TABLE t", "CREATE TABLE u (n INT)", "OPTIMIZE t", "VACUUM t RETAIN 0 HOURS"} {
		_, err := sql.Run(ctx, opened, sql.Request{Statement: statement})
		require.ErrorIs(t, err, txn.ErrReadOnly, statement)
	}
	require.Contains(t, s.Stored(), "999.parquet")
}
