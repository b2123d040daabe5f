package flightsvc_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flightd/internal/auth"
	"flightd/internal/client"
	. "flightd/internal/servertest"
)

// requireAnswer accepts success, and the refusals that blame the request.
func requireAnswer(t *testing.T, err error) {
	require.Contains(t, []codes.Code{
		codes.OK, codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.Aborted, codes.ResourceExhausted, codes.Unimplemented,
	}, status.Code(err), "%v", err)
}

// FuzzTicket sends any bytes as a ticket and as a scan's command.
func FuzzTicket(f *testing.F) {
	s := Start(f, Disk, smallest)
	s.Must("t", Create(), Append(old...), Append(fresh...), Delete(IDs(2, 2)))
	for _, seed := range []string{
		`{"table": "t", "columns": ["v", "id"], "where": "id IN (?) OR v > ?", "params": [[1, 3], 2], "limit": 2}`,
		`{"table": "t", "version": 2, "endpoints": 3, "skipping": false}`,
		`{"table": "t", "as_of": "2100-01-01T00:00:00Z", "transaction": ""}`,
		`{"table": "t", "part": {"index": 1, "count": 2, "table_id": 1, "view": 0}}`,
		`{"sql": "SELECT id, v + 1 FROM t WHERE p = ? LIMIT 1", "params": [1]}`,
		string(packed(f, &pb.CommandStatementQuery{Query: "SELECT * FROM t"})),
		string(packed(f, &pb.CommandGetTables{IncludeSchema: true, TableNameFilterPattern: new("t%")})),
		string(packed(f, &pb.CommandPreparedStatementQuery{PreparedStatementHandle: []byte(`{"statement": "SELECT 1", "bound": [{"Header": ""}]}`)})),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		stream, err := s.Client.DoGet(t.Context(), &flight.Ticket{Ticket: text})
		require.NoError(t, err)
		requireAnswer(t, drained(stream.Recv))
		_, err = s.Client.GetFlightInfo(t.Context(), &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: text})
		requireAnswer(t, err)
	})
}

// FuzzCommand sends any bytes as the body of an action on a table, or as an upload's command.
func FuzzCommand(f *testing.F) {
	s := Start(f, Disk, smallest)
	seeds := []struct{ action, body string }{
		{"", `"mode": "upsert", "on": ["id"], "expected_rows": 2, "request_id": "r", "note": "n", "add_columns": true`},
		{"", `"mode": "overwrite", "where": "id > ?", "params": [1], "expected_rows": 2, "expected_version": 2`},
		{"create_table", `"table": "u", "schema": "` + client.EncodeSchema(nested(2)) + `", "properties": {"layout": "zorder"}`},
		{"alter_table", `"cluster_by": ["id", "v"], "rename_columns": {"p": "q"}, "properties": {"target_file_bytes": 65536}`},
		{"alter_table", `"add_columns": "` + client.EncodeSchema(SchemaOf("x")) + `", "drop_columns": ["v"]`},
		{"update", `"set": {"v": "v * ?"}, "where": "id < ?", "params": [2, 3]`},
		{"delete", `"where": "id = 1"`},
		{"optimize", `"full": true, "purge": true, "max_bytes": 1000, "where": "p = 1", "dry_run": false`},
		{"clustering_quality", `"columns": ["id"], "grain": "row_group"`},
		{"layout_picture", `"columns": ["id", "v"], "where": "id > 1"`},
		{"history", `"limit": 1`},
		{"restore", `"version": 1`},
		{"vacuum", `"retain_seconds": 0, "dry_run": true`},
		{"files", `"version": 2`},
		{"explain", `"where": "id = 1"`},
	}
	for i, seed := range seeds {
		f.Add(uint8(i), []byte(`{"table": "t", `+seed.body+`}`))
	}
	rows := messages(f, Batch(Schema, fresh...))
	s.Must("t", Create(), Append(old...), Append(fresh...))
	f.Fuzz(func(t *testing.T, choice uint8, text []byte) {
		var err error
		if action := seeds[int(choice)%len(seeds)].action; action == "" {
			err = send(t.Context(), s.Client, text, rows...)
		} else {
			stream, failure := s.Client.DoAction(t.Context(), &flight.Action{Type: action, Body: text})
			require.NoError(t, failure)
			err = drained(stream.Recv)
		}
		if requireAnswer(t, err); err == nil {
			for _, listed := range s.DB.Inspect.List(auth.With(t.Context(), auth.Owner)) {
				require.NoError(t, s.Each(t.Context(), listed.Name, func(arrow.RecordBatch) {}))
				s.In(t).Must(listed.Name, Action("drop_table"))
			}
			s.In(t).Must("t", Create(), Append(old...), Append(fresh...))
		}
	})
}

// FuzzUpload sends any three Arrow messages, as rows and as a statement's parameters. What is
// accepted must read back.
func FuzzUpload(f *testing.F) {
	s := Start(f, Disk, smallest)
	s.Must("t", Create(), Append(old...))
	for _, seed := range []struct {
		of   arrow.DataType
		rows string
	}{
		{arrow.PrimitiveTypes.Int64, `[1, null]`},
		{arrow.Null, `[null]`},
		{arrow.FixedWidthTypes.Boolean, `[true, null]`},
		{arrow.BinaryTypes.LargeString, `["a", null, "bc"]`},
		{arrow.BinaryTypes.StringView, `["longer than twelve bytes", "b"]`},
		{arrow.FixedWidthTypes.Timestamp_ms, `[1735689600000, null]`},
		{&arrow.Decimal128Type{Precision: 9, Scale: 2}, `["1.25"]`},
		{&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String, Ordered: true}, `["a", "b", "a"]`},
		{arrow.ListOf(arrow.StructOf(arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Float32, Nullable: true})), `[[{"x": 1}, null], null]`},
		{arrow.FixedSizeListOf(2, arrow.PrimitiveTypes.Int16), `[[1, 2], null]`},
		{arrow.MapOf(arrow.BinaryTypes.String, arrow.FixedWidthTypes.Date32), `[[{"key": "k", "value": 1}]]`},
	} {
		column, _, err := array.FromJSON(memory.DefaultAllocator, seed.of, strings.NewReader(seed.rows))
		require.NoError(f, err)
		schema := arrow.NewSchema([]arrow.Field{{Name: "c", Type: seed.of, Nullable: true}}, new(arrow.MetadataFrom(map[string]string{"k": "v"})))
		for _, options := range [][]ipc.Option{nil, {ipc.WithZstd()}, {ipc.WithLZ4()}} {
			m := append(messages(f, array.NewRecordBatch(schema, []arrow.Array{column}, int64(column.Len())), options...), &flight.FlightData{})
			f.Add(m[0].DataHeader, m[1].DataHeader, m[1].DataBody, m[2].DataHeader, m[2].DataBody)
		}
	}
	statement := packed(f, &pb.CommandPreparedStatementUpdate{PreparedStatementHandle: []byte(`{"statement": "DELETE FROM t WHERE false AND ? IS NULL"}`)})
	f.Fuzz(func(t *testing.T, schema, header, body, nextHeader, nextBody []byte) {
		sent := recorder{{DataHeader: schema}, {DataHeader: header, DataBody: body}, {DataHeader: nextHeader, DataBody: nextBody}}
		requireAnswer(t, send(t.Context(), s.Client, statement, sent...))
		err := send(t.Context(), s.Client, []byte(`{"table": "u"}`), sent...)
		if requireAnswer(t, err); err == nil {
			require.NoError(t, s.Each(t.Context(), "u", func(arrow.RecordBatch) {}))
			s.In(t).Must("u", Action("drop_table"))
		}
	})
}
