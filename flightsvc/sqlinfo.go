package flightsvc

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"

	"flightd/internal/expr/function"
	"flightd/internal/sql"
)

// sqlInfoValues holds what GetSqlInfo reports. The JDBC driver fails on any value that it asks for
// and that is missing, and on one of another type than it expects.
var sqlInfoValues = func() map[pb.SqlInfo]any {
	all := map[pb.SqlInfo]any{
		pb.SqlInfo_FLIGHT_SQL_SERVER_NAME:                                  "flightd",
		pb.SqlInfo_FLIGHT_SQL_SERVER_VERSION:                               function.ServerVersion(),
		pb.SqlInfo_FLIGHT_SQL_SERVER_ARROW_VERSION:                         arrow.PkgVersion,
		pb.SqlInfo_FLIGHT_SQL_SERVER_TRANSACTION:                           int32(pb.SqlSupportedTransaction_SQL_SUPPORTED_TRANSACTION_TRANSACTION),
		pb.SqlInfo_SQL_IDENTIFIER_CASE:                                     int32(pb.SqlSupportedCaseSensitivity_SQL_CASE_SENSITIVITY_CASE_INSENSITIVE),
		pb.SqlInfo_SQL_QUOTED_IDENTIFIER_CASE:                              int32(pb.SqlSupportedCaseSensitivity_SQL_CASE_SENSITIVITY_UNKNOWN),
		pb.SqlInfo_SQL_IDENTIFIER_QUOTE_CHAR:                               `"`,
		pb.SqlInfo_SQL_SEARCH_STRING_ESCAPE:                                `\`,
		pb.SqlInfo_SQL_EXTRA_NAME_CHARACTERS:                               "$",
		pb.SqlInfo_SQL_SCHEMA_TERM:                                         "schema",
		pb.SqlInfo_SQL_CATALOG_TERM:                                        "",
		pb.SqlInfo_SQL_PROCEDURE_TERM:                                      "",
		pb.SqlInfo_SQL_KEYWORDS:                                            strings.Fields("CLUSTER EXPLAIN ILIKE LIMIT OPTIMIZE OVERWRITE PARTITIONED REORG RESTORE SHOW TBLPROPERTIES VACUUM"),
		pb.SqlInfo_SQL_STRING_FUNCTIONS:                                    strings.Fields("CONCAT LEFT LENGTH LOWER LTRIM REPLACE RIGHT RTRIM SUBSTRING UPPER"),
		pb.SqlInfo_SQL_SYSTEM_FUNCTIONS:                                    strings.Fields("COALESCE IFNULL NULLIF"),
		pb.SqlInfo_SQL_NUMERIC_FUNCTIONS:                                   strings.Fields("ABS CEIL FLOOR POWER ROUND SQRT"),
		pb.SqlInfo_SQL_DATETIME_FUNCTIONS:                                  strings.Fields("DAYOFWEEK DAYOFYEAR HOUR MINUTE MONTH NOW QUARTER SECOND WEEK YEAR"),
		pb.SqlInfo_SQL_SUPPORTED_GROUP_BY:                                  int32(1<<pb.SqlSupportedGroupBy_SQL_GROUP_BY_UNRELATED | 1<<pb.SqlSupportedGroupBy_SQL_GROUP_BY_BEYOND_SELECT),
		pb.SqlInfo_SQL_SUPPORTED_SUBQUERIES:                                int32(1<<pb.SqlSupportedSubqueries_SQL_SUBQUERIES_IN_COMPARISONS | 1<<pb.SqlSupportedSubqueries_SQL_SUBQUERIES_IN_INS),
		pb.SqlInfo_SQL_SUPPORTS_CONVERT:                                    []row{},
		pb.SqlInfo_SQL_SUPPORTED_RESULT_SET_TYPES:                          int32(1 << pb.SqlSupportedResultSetType_SQL_RESULT_SET_TYPE_FORWARD_ONLY),
		pb.SqlInfo_SQL_SUPPORTED_TRANSACTIONS_ISOLATION_LEVELS:             int32(1 << pb.SqlTransactionIsolationLevel_SQL_TRANSACTION_SERIALIZABLE),
		pb.SqlInfo_SQL_DEFAULT_TRANSACTION_ISOLATION:                       int32(pb.SqlTransactionIsolationLevel_SQL_TRANSACTION_SERIALIZABLE),
		pb.SqlInfo_SQL_NULL_ORDERING:                                       int32(pb.SqlNullOrdering_SQL_NULLS_SORTED_AT_END),
		pb.SqlInfo_SQL_SUPPORTED_CONCURRENCIES_FOR_RESULT_SET_FORWARD_ONLY: int32(1 << pb.SqlSupportedResultSetConcurrency_SQL_RESULT_SET_CONCURRENCY_READ_ONLY),
		pb.SqlInfo_SQL_MAX_STATEMENT_LENGTH:                                int64(sql.MaxStatementBytes),
		pb.SqlInfo_SQL_MAX_TABLES_IN_SELECT:                                int64(1),
	}
	for value, names := range map[any]string{
		true: `FLIGHT_SQL_SERVER_SQL FLIGHT_SQL_SERVER_BULK_INGESTION FLIGHT_SQL_SERVER_INGEST_TRANSACTIONS_SUPPORTED
			SQL_DDL_TABLE SQL_SUPPORTS_COLUMN_ALIASING SQL_NULL_PLUS_NULL_IS_NULL SQL_SUPPORTS_TABLE_CORRELATION_NAMES
			SQL_SUPPORTS_LIKE_ESCAPE_CLAUSE SQL_SUPPORTS_NON_NULLABLE_COLUMNS SQL_BATCH_UPDATES_SUPPORTED SQL_CATALOG_AT_START
			SQL_TRANSACTIONS_SUPPORTED SQL_ALL_TABLES_ARE_SELECTABLE SQL_SUPPORTS_EXPRESSIONS_IN_ORDER_BY SQL_SUPPORTS_ORDER_BY_UNRELATED`,
		false: `FLIGHT_SQL_SERVER_READ_ONLY FLIGHT_SQL_SERVER_SUBSTRAIT FLIGHT_SQL_SERVER_CANCEL
			SQL_DDL_CATALOG SQL_DDL_SCHEMA SQL_SUPPORTS_DIFFERENT_TABLE_CORRELATION_NAMES
			SQL_SUPPORTS_INTEGRITY_ENHANCEMENT_FACILITY SQL_SELECT_FOR_UPDATE_SUPPORTED
			SQL_STORED_PROCEDURES_SUPPORTED SQL_CORRELATED_SUBQUERIES_SUPPORTED SQL_MAX_ROW_SIZE_INCLUDES_BLOBS
			SQL_DATA_DEFINITION_CAUSES_TRANSACTION_COMMIT SQL_DATA_DEFINITIONS_IN_TRANSACTIONS_IGNORED SQL_SAVEPOINTS_SUPPORTED
			SQL_NAMED_PARAMETERS_SUPPORTED SQL_LOCATORS_UPDATE_COPY SQL_STORED_FUNCTIONS_USING_CALL_SYNTAX_SUPPORTED`,
		// Empty sets, and no timeout.
		int32(0): `SQL_SUPPORTED_GRAMMAR SQL_ANSI92_SUPPORTED_LEVEL SQL_OUTER_JOINS_SUPPORT_LEVEL
			SQL_SCHEMAS_SUPPORTED_ACTIONS SQL_CATALOGS_SUPPORTED_ACTIONS SQL_SUPPORTED_POSITIONED_COMMANDS
			SQL_SUPPORTED_UNIONS FLIGHT_SQL_SERVER_STATEMENT_TIMEOUT SQL_SUPPORTED_CONCURRENCIES_FOR_RESULT_SET_UNSPECIFIED
			SQL_SUPPORTED_CONCURRENCIES_FOR_RESULT_SET_SCROLL_SENSITIVE SQL_SUPPORTED_CONCURRENCIES_FOR_RESULT_SET_SCROLL_INSENSITIVE`,
	} {
		for name := range strings.FieldsSeq(names) {
			all[pb.SqlInfo(pb.SqlInfo_value[name])] = value
		}
	}
	for id := pb.SqlInfo_SQL_MAX_BINARY_LITERAL_LENGTH; id <= pb.SqlInfo_SQL_MAX_USERNAME_LENGTH; id++ {
		if all[id] == nil {
			all[id] = int64(0) // No stated limit.
		}
	}
	return all
}()

// sqlInfo returns the known ones among some ids, or all for none.
func (s *service) sqlInfo(ctx context.Context, ids []uint32) (rows []row) {
	all := maps.Clone(sqlInfoValues)
	all[pb.SqlInfo_FLIGHT_SQL_SERVER_TRANSACTION_TIMEOUT] = int32(min(s.db.Txns.IdleTimeout.Milliseconds(), math.MaxInt32))
	if fromJava(ctx) && len(ids) == 0 {
		// This is how JDBC asks. That driver has no transactions, and casts the isolation level to a Long.
		all[pb.SqlInfo_SQL_TRANSACTIONS_SUPPORTED] = false
		all[pb.SqlInfo_SQL_DEFAULT_TRANSACTION_ISOLATION] = int64(pb.SqlTransactionIsolationLevel_SQL_TRANSACTION_NONE)
		all[pb.SqlInfo_SQL_SUPPORTED_TRANSACTIONS_ISOLATION_LEVELS] = int32(1 << pb.SqlTransactionIsolationLevel_SQL_TRANSACTION_NONE)
	}
	for _, id := range slices.Sorted(maps.Keys(all)) {
		if len(ids) == 0 || slices.Contains(ids, uint32(id)) {
			rows = append(rows, row{"info_name": id, "value": []any{unionMember(all[id]), all[id]}})
		}
	}
	return rows
}

// unionMember returns the position of a value's type in the union of schema_ref.SqlInfo.
func unionMember(value any) int {
	switch value.(type) {
	case string:
		return 0
	case bool:
		return 1
	case int64:
		return 2
	case int32:
		return 3
	case []string:
		return 4
	}
	return 5
}
