package flightsvc_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	. "flightd/internal/servertest"
)

// These tests cover the calls that neither ADBC from Python nor JDBC makes.

func startFlightSQL(t *testing.T) (*Server, *flightsql.Client) {
	t.Parallel()
	s := Start(t, Disk)
	s.Must("t", Append(old...))
	return s, &flightsql.Client{Client: s.Client.Client, Alloc: memory.DefaultAllocator}
}

func firstColumn(t *testing.T, c *flightsql.Client, info *flight.FlightInfo) string {
	reader, err := c.DoGet(t.Context(), info.Endpoint[0].Ticket)
	require.NoError(t, err)
	defer reader.Release()
	require.True(t, reader.Next(), reader.Err())
	return reader.RecordBatch().Column(0).String()
}

func TestOverlappingTransactionsStayApart(t *testing.T) {
	s, c := startFlightSQL(t)
	ctx := t.Context()
	kept, err := c.BeginTransaction(ctx)
	require.NoError(t, err)
	dropped, err := c.BeginTransaction(ctx)
	require.NoError(t, err)
	deletion, err := dropped.Prepare(ctx, "DELETE FROM t")
	require.NoError(t, err)
	require.NoError(t, dropped.Rollback(ctx))
	_, err = deletion.ExecuteUpdate(ctx)
	RequireCode(t, err, codes.NotFound, "not open")

	rows, err := array.NewRecordReader(Schema, []arrow.RecordBatch{Batch(Schema, fresh...)})
	require.NoError(t, err)
	count, err := c.ExecuteIngest(ctx, rows, &flightsql.ExecuteIngestOpts{
		Table: "t", TransactionId: kept.ID(),
		TableDefinitionOptions: &flightsql.TableDefinitionOptions{
			IfNotExist: flightsql.TableDefinitionOptionsTableNotExistOptionFail,
			IfExists:   flightsql.TableDefinitionOptionsTableExistsOptionReplace,
		},
	})
	require.NoError(t, err)
	require.EqualValues(t, 2, count)
	before, err := c.Execute(ctx, "SELECT id FROM t")
	require.NoError(t, err)
	require.NoError(t, kept.Commit(ctx))
	after, err := c.Execute(ctx, "SELECT id FROM t")
	require.NoError(t, err)
	require.Equal(t, []string{"[1]", "[2 3]"}, []string{firstColumn(t, c, before), firstColumn(t, c, after)})
	s.RequireClean("t")
}

func TestAskingForASchemaRunsNothing(t *testing.T) {
	_, c := startFlightSQL(t)
	_, err := c.GetExecuteSchema(t.Context(), "DROP TABLE t")
	require.NoError(t, err)
	result, err := c.GetExecuteSchema(t.Context(), "SELECT v AS w FROM t")
	require.NoError(t, err)
	schema, err := flight.DeserializeSchema(result.Schema, c.Alloc)
	require.NoError(t, err)
	require.Equal(t, SchemaOf("w").Fields(), schema.Fields())
}

func TestTypeInfo(t *testing.T) {
	_, c := startFlightSQL(t)
	info, err := c.GetXdbcTypeInfo(t.Context(), new(int32(3)))
	require.NoError(t, err)
	require.Equal(t, `["DECIMAL"]`, firstColumn(t, c, info))
	info, err = c.GetXdbcTypeInfo(t.Context(), nil)
	require.NoError(t, err)
	require.Contains(t, firstColumn(t, c, info), `"TINYINT" "BIGINT"`)
}

func TestFlightSQLRefusals(t *testing.T) {
	_, c := startFlightSQL(t)
	_, err := flightsql.NewPreparedStatement(c, []byte("stale")).Execute(t.Context())
	RequireCode(t, err, codes.InvalidArgument, "prepare the statement again")
	damaged := `{"statement": "SELECT ?", "bound": [{"Header": "AAAA"}]}`
	_, err = flightsql.NewPreparedStatement(c, []byte(damaged)).Execute(t.Context())
	RequireCode(t, err, codes.InvalidArgument, "not a valid Arrow stream")
	_, err = c.ExecuteSubstrait(t.Context(), flightsql.SubstraitPlan{})
	RequireCode(t, err, codes.Unimplemented, "Substrait")
}

func TestSqlInfoHasTheTypesOfTheSpec(t *testing.T) {
	_, c := startFlightSQL(t)
	info, err := c.GetSqlInfo(t.Context(), []flightsql.SqlInfo{100, 101, 506, 507, 562, 563})
	require.NoError(t, err)
	reader, err := c.DoGet(t.Context(), info.Endpoint[0].Ticket)
	require.NoError(t, err)
	defer reader.Release()
	require.True(t, reader.Next(), reader.Err())
	require.Equal(t, "[{int32_bitmask=0} {int32_bitmask=600000} {bool_value=true} {int32_bitmask=3} {int32_bitmask=4} {bool_value=true}]",
		reader.RecordBatch().Column(1).String())
}
