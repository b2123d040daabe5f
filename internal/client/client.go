// Package client calls a flightd server, or the servers of one store, over Arrow Flight.
package client

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"maps"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/txn"
	"flightd/internal/wire"
)

// Object is a JSON command, ticket or action body.
type Object = map[string]any

// Client is safe for concurrent use.
type Client struct {
	// Client is nil if there are several servers. Retry then gives one's.
	flight.Client
	group *group
}

// Close ends the connections.
func (c *Client) Close() (err error) {
	if c.group == nil {
		return c.Client.Close()
	}
	for _, m := range c.group.members {
		err = errors.Join(err, m.client.Close())
	}
	return err
}

// EncodeSchema returns a schema as create_table takes it.
func EncodeSchema(schema *arrow.Schema) string {
	return base64.StdEncoding.EncodeToString(flight.SerializeSchema(schema, memory.DefaultAllocator))
}

// Stream runs an action, and passes on each of its results. Only one with a request id is repeated once there is a result.
func (c *Client) Stream(ctx context.Context, action string, body any, each func(json.RawMessage) error) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call := callOf(body)
	repeatable, begun := call.Repeatable(), false
	call.Repeatable = func() bool { return repeatable && (!begun || call.RequestID != "") }
	return c.Retry(ctx, call, func(server *Client) error {
		results, err := server.DoAction(ctx, &flight.Action{Type: action, Body: text})
		if err != nil {
			return err
		}
		return receiveAll(results.Recv, func(result *flight.Result) error {
			begun = true
			return each(result.Body)
		})
	})
}

// receiveAll passes on each message of a stream, up to its end or the first error.
func receiveAll[T any](receive func() (T, error), each func(T) error) error {
	for {
		message, err := receive()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := each(message); err != nil {
			return err
		}
	}
}

// Do runs an action, and decodes its outcome unless that is nil.
func (c *Client) Do(ctx context.Context, action string, body, outcome any) error {
	var last json.RawMessage
	err := c.Stream(ctx, action, body, func(result json.RawMessage) error {
		last = result
		return nil
	})
	if err != nil || outcome == nil {
		return err
	}
	return json.Unmarshal(last, outcome)
}

// Get scans a table. Each batch is valid until the reader's next.
func (c *Client) Get(ctx context.Context, ticket any) (rows *flight.Reader, err error) {
	err = c.get(ctx, ticket, func(stream flight.FlightService_DoGetClient) (err error) {
		rows, err = flight.NewRecordReader(stream)
		return err
	})
	return rows, err
}

// Relay scans a table, and yields its Arrow messages without decoding them. Each is valid until the next.
func (c *Client) Relay(ctx context.Context, ticket any) iter.Seq2[*wire.Relayed, error] {
	return func(yield func(*wire.Relayed, error) bool) {
		var stream flight.FlightService_DoGetClient
		var message wire.Relayed
		defer message.Free()
		err := c.get(ctx, ticket, func(opened flight.FlightService_DoGetClient) error {
			stream = opened
			return stream.RecvMsg(&message)
		})
		for ; err == nil; err = stream.RecvMsg(&message) {
			if !yield(&message, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

// get starts a scan. It goes to another server if begin, which reads the first message, fails.
func (c *Client) get(ctx context.Context, ticket any, begin func(flight.FlightService_DoGetClient) error) error {
	text, err := json.Marshal(ticket)
	if err != nil {
		return err
	}
	return c.Retry(ctx, callOf(ticket), func(server *Client) error {
		stream, err := server.DoGet(ctx, &flight.Ticket{Ticket: text})
		if err != nil {
			return err
		}
		return begin(stream)
	})
}

// Schema returns a table's columns.
func (c *Client) Schema(ctx context.Context, table string) (*arrow.Schema, error) {
	var result *flight.SchemaResult
	if err := c.Retry(ctx, callOf(nil), func(server *Client) (err error) {
		result, err = server.GetSchema(ctx, &flight.FlightDescriptor{Type: flight.DescriptorPATH, Path: []string{table}})
		return err
	}); err != nil {
		return nil, err
	}
	return flight.DeserializeSchema(result.Schema, memory.DefaultAllocator)
}

// Listing is a table as ListFlights shows it.
type Listing struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
}

// Tables lists every table, in order of name.
func (c *Client) Tables(ctx context.Context) (tables []Listing, err error) {
	err = c.Retry(ctx, callOf(nil), func(server *Client) error {
		infos, err := server.ListFlights(ctx, &flight.Criteria{})
		if tables = nil; err != nil {
			return err
		}
		return receiveAll(infos.Recv, func(info *flight.FlightInfo) error {
			tables = append(tables, Listing{strings.Join(info.GetFlightDescriptor().GetPath(), "."), info.TotalRecords, info.TotalBytes})
			return nil
		})
	})
	return tables, err
}

// Upload is a DoPut under way. It commits at Finish, and not if its context ends first.
type Upload struct {
	stream flight.FlightService_DoPutClient
	writer *wire.Writer
}

// Written is the server's answer to an upload.
type Written struct {
	Version  int64 `json:"version"`
	Rows     int64 `json:"rows"`
	Replayed bool  `json:"replayed,omitempty"`
	*txn.Merged
}

// Put starts an upload, which Finish ends with the end marker. Without that the server commits nothing.
// With several servers, call it within Retry.
func (c *Client) Put(ctx context.Context, command Object, schema *arrow.Schema) (*Upload, error) {
	marked := Object{"end_marker": true}
	maps.Copy(marked, command)
	text, err := json.Marshal(marked)
	if err != nil {
		return nil, err
	}
	stream, err := c.DoPut(ctx)
	if err != nil {
		return nil, err
	}
	writer := wire.NewWriter(stream, schema, &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: text}, nil)
	return &Upload{stream, writer}, nil
}

// Write sends a batch, whose bytes must never change.
func (u *Upload) Write(record arrow.RecordBatch) error {
	err := u.writer.Write(record)
	if errors.Is(err, io.EOF) { // The server has ended the call, and says why.
		_, err = u.stream.Recv()
	}
	return err
}

// Finish ends the upload and waits for its commit.
func (u *Upload) Finish() (written Written, err error) {
	if err := errors.Join(u.writer.Close(), u.stream.Send(&flight.FlightData{AppMetadata: []byte("end")}), u.stream.CloseSend()); err != nil && !errors.Is(err, io.EOF) {
		return written, err
	}
	err = receiveAll(u.stream.Recv, func(reply *flight.PutResult) error { return json.Unmarshal(reply.AppMetadata, &written) })
	return written, err
}
