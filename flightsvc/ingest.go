package flightsvc

import (
	"context"

	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/protobuf/proto"

	"flightd/internal/conform/dataframe"
	"flightd/internal/dml"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/sql"
	"flightd/internal/sql/catalog"
	"flightd/internal/txn"
)

// reportsFailedUploads reports whether the caller is known to cancel an upload whose source fails, as
// Arrow's Go and Java clients and their drivers do. The C++ client ends it as if it were complete.
func reportsFailedUploads(ctx context.Context) bool { return calledBy(ctx, "grpc-go") || fromJava(ctx) }

// The modes of a bulk ingest.
const (
	createIfMissing = pb.CommandStatementIngest_TableDefinitionOptions_TABLE_NOT_EXIST_OPTION_CREATE
	failIfExists    = pb.CommandStatementIngest_TableDefinitionOptions_TABLE_EXISTS_OPTION_FAIL
	replaceIfExists = pb.CommandStatementIngest_TableDefinitionOptions_TABLE_EXISTS_OPTION_REPLACE
)

func (s *service) ingest(ctx context.Context, r *pb.CommandStatementIngest, in *uploadReader) (proto.Message, error) {
	ifMissing, ifExists := r.TableDefinitionOptions.GetIfNotExist(), r.TableDefinitionOptions.GetIfExists()
	switch {
	case r.Temporary:
		return nil, fault.Invalid("flightd has no temporary tables: ingest into an ordinary one, and drop it")
	case r.GetCatalog() != "":
		return nil, fault.Invalid("flightd has no catalogs: leave out %q, or make it part of the schema's name", r.GetCatalog())
	case len(r.Options) > 0:
		return nil, fault.Invalid("a bulk ingest takes no options: CREATE TABLE first, or upload with a plain DoPut")
	case r.Table == "" || ifMissing == 0 || ifExists == 0 || ifExists > replaceIfExists || ifExists == failIfExists && ifMissing != createIfMissing:
		return nil, fault.Invalid("a bulk ingest needs a table, and a mode that creates, appends or replaces")
	}
	rows, err := in.rows()
	if err != nil {
		return nil, err
	}
	current, err := s.sessionOf(ctx)
	if err != nil {
		return nil, err
	}
	if current.isADBC(ctx) { // The driver reads a dictionary's ordered flag from the wrong place.
		rows = dataframe.RestoreOrder(rows)
	}
	write := txn.Write{Table: catalog.JoinName(r.GetSchema(), r.Table)}
	switch write.Transaction, err = s.transactions.resolve(ctx, current, string(r.TransactionId)); {
	case err != nil:
		return nil, err
	case write.Transaction != "":
	case current.checkAutocommit(ctx) != nil:
		return nil, current.checkAutocommit(ctx)
	case ifExists == replaceIfExists && !reportsFailedUploads(ctx):
		return nil, sql.ErrMayBeTruncated
	}
	put := dml.PutRequest{Write: write, MustExist: ifMissing != createIfMissing}
	if ifExists == replaceIfExists {
		put.Mode, put.ReplaceSchema = dml.Overwrite, true
	}
	var outcome txn.Outcome
	if ifExists == failIfExists {
		outcome, err = s.db.DDL.CreateFrom(ctx, write, ingest.NewTable{}, rows)
	} else {
		outcome, err = s.db.DML.Put(ctx, put, rows)
	}
	if err != nil {
		return nil, err
	}
	return &pb.DoPutUpdateResult{RecordCount: *outcome.Rows}, nil
}
