package flightsvc

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/flight"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/protobuf/proto"

	"flightd/internal/conform/dataframe"
	"flightd/internal/dml"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/sql"
	"flightd/internal/txn"
)

// putFlightSQL answers DoPut.
func (s *service) putFlightSQL(command proto.Message, first *flight.FlightData, stream flight.FlightService_DoPutServer) (err error) {
	ctx := stream.Context()
	in := s.incoming(ctx, stream, first)
	var reply proto.Message
	switch command := command.(type) {
	case *pb.CommandStatementIngest:
		reply, err = s.ingest(ctx, command, in)
	case *pb.CommandStatementUpdate:
		// The stream is left unread: the Java and C++ clients wait for the reply before they end it.
		reply, err = s.update(ctx, &handle{Statement: command.Query, Transaction: string(command.TransactionId)}, nil)
	case *pb.CommandPreparedStatementUpdate:
		var h *handle
		if h, err = decodeHandle(command.PreparedStatementHandle); err == nil {
			reply, err = s.update(ctx, h, in)
		}
	case *pb.CommandPreparedStatementQuery:
		reply, err = bind(command.PreparedStatementHandle, in)
	default:
		err = unsupported(command)
	}
	if err != nil {
		return err
	}
	metadata, err := proto.Marshal(reply)
	if err != nil {
		return err
	}
	return stream.Send(&flight.PutResult{AppMetadata: metadata})
}

// update runs a statement with an upload, if any, as its parameters. It never counts -1 rows, which
// would make JDBC run the statement again as a query.
func (s *service) update(ctx context.Context, h *handle, in *incoming) (proto.Message, error) {
	r, _, err := s.request(ctx, h)
	if err == nil && in != nil {
		if r.Rows, err = parameters(in); r.Rows == nil && err == nil && h.Bound != nil {
			r.Rows, err = parameters(s.incoming(ctx, &replay{h.Bound}, nil))
		}
	}
	if err != nil {
		return nil, err
	}
	r.AsUpdate, r.MayBeCut = true, r.Rows != nil && !endsOnlyWhole(ctx)
	result, err := sql.Run(ctx, s.db, r)
	if err != nil {
		return nil, err
	}
	if result.Close(); in != nil {
		err = in.drain()
	}
	return &pb.DoPutUpdateResult{RecordCount: result.Changed}, err
}

// endsOnlyWhole reports whether the caller is known to end an upload cleanly only when it is whole,
// as Arrow's Go and Java clients and their drivers do. The C++ client also does when its source fails.
func endsOnlyWhole(ctx context.Context) bool { return calledBy(ctx, "grpc-go") || fromJava(ctx) }

// The modes of a bulk ingest.
const (
	createIfMissing = pb.CommandStatementIngest_TableDefinitionOptions_TABLE_NOT_EXIST_OPTION_CREATE
	failIfExists    = pb.CommandStatementIngest_TableDefinitionOptions_TABLE_EXISTS_OPTION_FAIL
	replaceIfExists = pb.CommandStatementIngest_TableDefinitionOptions_TABLE_EXISTS_OPTION_REPLACE
)

func (s *service) ingest(ctx context.Context, r *pb.CommandStatementIngest, in *incoming) (proto.Message, error) {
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
	rows, err := in.source()
	if err != nil {
		return nil, err
	}
	current, err := sessionOf(ctx)
	if err != nil {
		return nil, err
	}
	if current.ofADBC(ctx) { // The driver reads a dictionary's ordered flag from the wrong place.
		rows = dataframe.RestoreOrder(rows)
	}
	write := txn.Write{Table: sql.JoinName(r.GetSchema(), r.Table)}
	switch write.Transaction, err = s.transactions.resolve(ctx, current, string(r.TransactionId)); {
	case err != nil:
		return nil, err
	case write.Transaction != "":
	case current.checkAutocommit(ctx) != nil:
		return nil, current.checkAutocommit(ctx)
	case ifExists == replaceIfExists && !endsOnlyWhole(ctx):
		return nil, sql.ErrMayBeCut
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
