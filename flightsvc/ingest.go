package flightsvc

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/flight"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/protobuf/proto"

	"flightd/internal/fault"
	"flightd/internal/sql"
	"flightd/internal/table"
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
		reply, err = s.update(ctx, &handle{Statement: command.Query, Transaction: string(command.TransactionId)}, in)
	case *pb.CommandPreparedStatementUpdate:
		var h *handle
		if h, err = decodeHandle(ctx, command.PreparedStatementHandle); err == nil {
			reply, err = s.update(ctx, h, in)
		}
	case *pb.CommandPreparedStatementQuery:
		reply, err = bind(ctx, command.PreparedStatementHandle, in)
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

// update never counts -1 rows, which would make JDBC run the statement again as a query.
func (s *service) update(ctx context.Context, h *handle, in *incoming) (proto.Message, error) {
	rows, err := parameters(in)
	if err != nil {
		return nil, err
	}
	result, err := s.run(ctx, h, rows)
	if err != nil {
		return nil, err
	}
	result.Close()
	return &pb.DoPutUpdateResult{RecordCount: result.Changed}, in.drain()
}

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
	c, token := connectionOf(ctx), string(r.TransactionId)
	if token == "" && calledBy(ctx, "ADBC Flight SQL Driver") {
		token = c.current() // That driver leaves it out, and its user's rollback would undo nothing.
	}
	write := table.Write{Table: sql.JoinName(r.GetSchema(), r.Table)}
	if write.Transaction, err = c.transaction(token); err != nil {
		return nil, err
	}
	// Flight SQL clients end a stream cleanly only when it is whole, so its end is the marker.
	put := table.PutRequest{Write: write, EndMarker: true, MustExist: ifMissing != createIfMissing}
	if ifExists == replaceIfExists {
		put.Mode, put.ReplaceSchema = "overwrite", true
	}
	var outcome table.Outcome
	if ifExists == failIfExists {
		outcome, err = s.db.CreateFrom(ctx, table.CreateRequest{Write: write}, rows)
	} else {
		outcome, err = s.db.Put(ctx, put, rows)
	}
	if err != nil {
		return nil, err
	}
	return &pb.DoPutUpdateResult{RecordCount: *outcome.Rows}, nil
}
