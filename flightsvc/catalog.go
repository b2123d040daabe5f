package flightsvc

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql/schema_ref"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/protobuf/proto"

	"flightd/internal/inspect"
	"flightd/internal/sql/catalog"
	"flightd/internal/sql/report"
	"flightd/internal/vec"
)

const tableType = "TABLE"

type row = map[string]any

// catalog answers the commands of Flight SQL that describe the server. There are no catalogs and
// no keys, and a schema is the part of tables' names before the last dot.
func (s *service) catalog(ctx context.Context, command proto.Message) (vec.Stream, error) {
	none := func(schema *arrow.Schema) (vec.Stream, error) { return report.Tabulate[row](schema, nil), nil }
	switch command := command.(type) {
	case *pb.CommandGetSqlInfo:
		return report.Tabulate(schema_ref.SqlInfo, s.sqlInfo(ctx, command.Info)), nil
	case *pb.CommandGetXdbcTypeInfo:
		return report.Tabulate(schema_ref.XdbcTypeInfo, typeInfo(command.DataType)), nil
	case *pb.CommandGetTableTypes:
		return report.Tabulate(schema_ref.TableTypes, []row{{"table_type": tableType}}), nil
	case *pb.CommandGetDbSchemas:
		return s.schemas(ctx, command)
	case *pb.CommandGetTables:
		return s.tables(ctx, command)
	case *pb.CommandGetCatalogs:
		return none(schema_ref.Catalogs)
	case *pb.CommandGetPrimaryKeys:
		return none(schema_ref.PrimaryKeys)
	case *pb.CommandGetImportedKeys, *pb.CommandGetExportedKeys, *pb.CommandGetCrossReference:
		return none(schema_ref.ImportedKeys)
	}
	return vec.Stream{}, unsupported(command)
}

// listing is a table with its name in two parts.
type listing struct {
	inspect.Listing
	schema, table string
}

// matching returns the tables that a command's filters pick, by schema and then by name.
func (s *service) matching(ctx context.Context, r *pb.CommandGetTables) (found []listing, err error) {
	var matches [2]func(string) bool
	for i, pattern := range []*string{r.DbSchemaFilterPattern, r.TableNameFilterPattern} {
		if matches[i], err = catalog.Like(*cmp.Or(pattern, new("%"))); err != nil {
			return nil, err
		}
	}
	isTable := func(kind string) bool { return strings.EqualFold(kind, tableType) }
	if r.GetCatalog() != "" || len(r.TableTypes) > 0 && !slices.ContainsFunc(r.TableTypes, isTable) {
		return nil, nil
	}
	for _, t := range s.db.Inspect.List(ctx) {
		if schema, name := catalog.SplitName(t.Name); matches[0](schema) && matches[1](name) {
			found = append(found, listing{t, schema, name})
		}
	}
	slices.SortFunc(found, func(a, b listing) int { return cmp.Or(cmp.Compare(a.schema, b.schema), cmp.Compare(a.table, b.table)) })
	return found, nil
}

func (s *service) schemas(ctx context.Context, r *pb.CommandGetDbSchemas) (vec.Stream, error) {
	found, err := s.matching(ctx, &pb.CommandGetTables{Catalog: r.Catalog, DbSchemaFilterPattern: r.DbSchemaFilterPattern})
	var rows []row
	for _, t := range slices.CompactFunc(found, func(a, b listing) bool { return a.schema == b.schema }) {
		rows = append(rows, row{"catalog_name": nil, "db_schema_name": t.schema})
	}
	return report.Tabulate(schema_ref.DBSchemas, rows), err
}

func (s *service) tables(ctx context.Context, r *pb.CommandGetTables) (vec.Stream, error) {
	found, err := s.matching(ctx, r)
	rows := make([]row, len(found))
	for i, t := range found {
		if rows[i] = (row{"catalog_name": nil, "db_schema_name": t.schema, "table_name": t.table, "table_type": tableType}); r.IncludeSchema {
			rows[i]["table_schema"] = serialize(schemaFor(ctx, t.Schema))
		}
	}
	if r.IncludeSchema {
		return report.Tabulate(schema_ref.TablesWithIncludedSchema, rows), err
	}
	return report.Tabulate(schema_ref.Tables, rows), err
}

// typeInfo lists the SQL types in the order of their JDBC codes: all, or those of one code.
func typeInfo(code *int32) (rows []row) {
	const boolean, zonedTimestamp = 16, 2014 // JDBC's codes, which Flight SQL's list lacks.
	for _, t := range []struct {
		name   string
		code   pb.XdbcDataType
		size   any
		prefix string
	}{
		{"TINYINT", pb.XdbcDataType_XDBC_TINYINT, 3, ""},
		{"BIGINT", pb.XdbcDataType_XDBC_BIGINT, 19, ""},
		{"VARBINARY", pb.XdbcDataType_XDBC_VARBINARY, nil, "X'"},
		{"DECIMAL", pb.XdbcDataType_XDBC_DECIMAL, 76, ""},
		{"INTEGER", pb.XdbcDataType_XDBC_INTEGER, 10, ""},
		{"SMALLINT", pb.XdbcDataType_XDBC_SMALLINT, 5, ""},
		{"REAL", pb.XdbcDataType_XDBC_REAL, 7, ""},
		{"DOUBLE", pb.XdbcDataType_XDBC_DOUBLE, 15, ""},
		{"VARCHAR", pb.XdbcDataType_XDBC_VARCHAR, nil, "'"},
		{"BOOLEAN", boolean, 1, ""},
		{"DATE", pb.XdbcDataType_XDBC_DATE, 10, "DATE '"},
		{"TIME", pb.XdbcDataType_XDBC_TIME, 15, "TIME '"},
		{"TIMESTAMP", pb.XdbcDataType_XDBC_TIMESTAMP, 26, "TIMESTAMP '"},
		{"TIMESTAMPTZ", zonedTimestamp, 32, "TIMESTAMP '"},
	} {
		isText := t.code == pb.XdbcDataType_XDBC_VARCHAR
		r := row{
			"type_name": t.name, "data_type": t.code, "sql_data_type": t.code, "column_size": t.size, "nullable": pb.Nullable_NULLABILITY_NULLABLE,
			"case_sensitive": isText, "searchable": pb.Searchable_SEARCHABLE_BASIC, "fixed_prec_scale": false,
		}
		if isText {
			r["searchable"] = pb.Searchable_SEARCHABLE_FULL
		}
		if t.prefix != "" {
			r["literal_prefix"], r["literal_suffix"] = t.prefix, "'"
		}
		if t.code == pb.XdbcDataType_XDBC_DECIMAL {
			maps.Copy(r, row{"create_params": []string{"precision", "scale"}, "minimum_scale": 0, "maximum_scale": t.size})
		}
		if code == nil || *code == int32(t.code) {
			rows = append(rows, r)
		}
	}
	return rows
}
