package flightsvc

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/protobuf/proto"

	"flightd/internal/fault"
	"flightd/internal/sql"
	"flightd/internal/vec"
)

// maxBoundBytes limits the parameters in a handle, which travels in single messages.
const maxBoundBytes = 2 << 20

// handle is a whole prepared statement. Only the client keeps it, so the server has nothing to free.
// It needs no signature: rights are checked when its statement runs.
type handle struct {
	Statement   string `json:"statement"`
	Transaction string `json:"transaction,omitempty"`
	// Bound holds the IPC messages of the parameters.
	Bound []boundMessage `json:"bound,omitempty"`
}

type boundMessage struct{ Header, Body []byte }

func decodeHandle(text []byte) (*handle, error) {
	h := &handle{}
	if json.Unmarshal(text, h) != nil {
		return nil, fault.Invalid("the handle is not one that CreatePreparedStatement made; prepare the statement again")
	}
	return h, nil
}

// request returns a statement with the caller's transaction and settings.
func (s *service) request(ctx context.Context, h *handle) (r sql.Request, current session, err error) {
	if current, err = s.sessionOf(ctx); err == nil {
		r.Statement, r.Settings, r.AutocommitErr = h.Statement, current.Settings, current.checkAutocommit(ctx)
		r.Transaction, err = s.transactions.resolve(ctx, current, h.Transaction)
	}
	return r, current, err
}

func (s *service) signature(ctx context.Context, h *handle) (sql.Signature, error) {
	r, _, err := s.request(ctx, h)
	if err != nil {
		return sql.Signature{}, err
	}
	return sql.Prepare(ctx, s.db, r.Statement, r.Transaction)
}

// query runs a statement with the parameters in its handle.
func (s *service) query(ctx context.Context, h *handle) (*sql.Result, error) {
	r, current, err := s.request(ctx, h)
	if err == nil {
		r.Rows, err = s.boundParameters(ctx, h)
	}
	if err != nil {
		return nil, err
	}
	result, err := sql.Run(ctx, s.db, r)
	if err != nil || result.Settings == nil {
		return result, err
	}
	current.Settings = result.Settings
	return result, current.send(ctx)
}

// update runs a statement with an upload, if any, as its parameters. It never reports -1 rows, which
// would make JDBC run the statement again as a query.
func (s *service) update(ctx context.Context, h *handle, in *uploadReader) (proto.Message, error) {
	r, _, err := s.request(ctx, h)
	if err == nil && in != nil {
		if r.Rows, err = parameters(in); r.Rows == nil && err == nil {
			r.Rows, err = s.boundParameters(ctx, h)
		}
	}
	if err != nil {
		return nil, err
	}
	r.AsUpdate, r.MayBeTruncated = true, r.Rows != nil && !reportsFailedUploads(ctx)
	result, err := sql.Run(ctx, s.db, r)
	if err != nil {
		return nil, err
	}
	if result.Close(); in != nil {
		err = in.drain()
	}
	return &pb.DoPutUpdateResult{RecordCount: result.Changed}, err
}

func (s *service) prepare(ctx context.Context, r *pb.ActionCreatePreparedStatementRequest) (proto.Message, error) {
	h := &handle{Statement: r.Query, Transaction: string(r.TransactionId)}
	signature, err := s.signature(ctx, h)
	if err == nil {
		err = s.offerSession(ctx, session{inCookie: true}, r) // JDBC prepares every statement.
	}
	if err != nil {
		return nil, err
	}
	for i, field := range signature.Parameters {
		signature.Parameters[i].Type = parameterType(field.Type)
	}
	result := &pb.ActionCreatePreparedStatementResult{
		ParameterSchema: serialize(arrow.NewSchema(signature.Parameters, nil)), IsUpdate: &signature.Update,
	}
	if !signature.Update { // JDBC takes a statement with no schema to be an update.
		result.DatasetSchema = serialize(schemaFor(ctx, signature.Result))
	}
	result.PreparedStatementHandle, err = json.Marshal(h)
	return result, err
}

// bind returns the handle with an upload as its parameters. They are checked when they are used.
func bind(text []byte, in *uploadReader) (proto.Message, error) {
	h, err := decodeHandle(text)
	if err != nil {
		return nil, err
	}
	h.Bound = nil
	for size := 0; ; {
		data, err := in.receive()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if size += len(data.DataHeader) + len(data.DataBody); size > maxBoundBytes {
			return nil, fault.Exhausted("a query's parameters may have %d bytes; run an INSERT of more as an update "+
				"(executemany, executeBatch) or as a bulk ingest", maxBoundBytes)
		}
		if len(data.DataHeader) > 0 {
			h.Bound = append(h.Bound, boundMessage{data.DataHeader, data.DataBody})
		}
	}
	text, err = json.Marshal(h)
	return &pb.DoPutPreparedStatementResult{PreparedStatementHandle: text}, err
}

// parameters returns an upload's rows, or nil if it has no columns.
func parameters(in *uploadReader) (*vec.Stream, error) {
	rows, err := in.rows()
	switch {
	case err != nil && !in.ended:
		return nil, err
	case err != nil || rows.Schema.NumFields() == 0:
		return nil, in.drain()
	}
	return &rows, nil
}

// boundParameters returns the rows of parameters in a handle, checked as an upload's are, or nil.
func (s *service) boundParameters(ctx context.Context, h *handle) (*vec.Stream, error) {
	if h.Bound == nil {
		return nil, nil
	}
	messages := make([]*flight.FlightData, len(h.Bound))
	for i, m := range h.Bound {
		messages[i] = &flight.FlightData{DataHeader: m.Header, DataBody: m.Body}
	}
	return parameters(s.readUpload(ctx, nil, messages...))
}
