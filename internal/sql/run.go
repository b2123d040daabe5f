package sql

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"flightd/internal/db"
	"flightd/internal/fault"
	"flightd/internal/maintain"
	"flightd/internal/sql/catalog"
	"flightd/internal/sql/report"
	"flightd/internal/txn"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// ErrMayBeTruncated refuses to replace rows by an upload that may have been cut short with no error.
var ErrMayBeTruncated = fault.Invalid("this client may end an upload cleanly when its source has failed, so it can replace rows " +
	"only in a transaction: begin one, pass it to this call, and commit once the call has succeeded")

// Options is what goes with a statement.
type Options struct {
	Params          []json.RawMessage `json:"params,omitempty"`
	Transaction     string            `json:"transaction,omitempty"`
	ExpectedVersion *int64            `json:"expected_version,omitempty"`
	Note            string            `json:"note,omitempty"`
	RequestID       string            `json:"request_id,omitempty"`
	// MinVersion is one that the statement's first table must have reached on this server.
	MinVersion *int64 `json:"min_version,omitempty"`
	// Skipping is false to read every row group. The rows are the same.
	Skipping *bool `json:"skipping,omitempty"`
	// Settings is nil for a client that keeps none.
	Settings Settings `json:"settings,omitzero"`
}

// Request is the body of the sql action.
type Request struct {
	Statement string `json:"statement"`
	Options
	// Rows, if set, holds rows of parameters, in place of Params.
	Rows *vec.Stream
	// MayBeTruncated says that Rows may end early with no error.
	MayBeTruncated bool
	// AutocommitErr, if set, refuses a write that is in no transaction.
	AutocommitErr error
	// AsUpdate says that the client gets only a count of rows, and so no new settings.
	AsUpdate bool
	// Progress, if set, receives the progress of an OPTIMIZE.
	Progress func(maintain.Progress)
}

// Ticket is a statement for DoGet to run, or the result of one that has run.
type Ticket struct {
	SQL string `json:"sql"`
	Options
	Pin    *Pin           `json:"pin,omitempty"`
	Report *report.Report `json:"report,omitempty"`
}

// Result is what a statement gives. A SELECT reads nothing until Each is called.
type Result struct {
	vec.Stream
	// Close must be called once the rows are no longer needed.
	Close func()
	// Outcome is the answer of the sql action.
	Outcome any
	// Ticket gives the same rows later, and never changes anything.
	Ticket Ticket
	// Version is the one that a SELECT reads, or 0.
	Version int64
	// Rows counts the rows of a SELECT, or is -1. Changed counts those written or removed.
	Rows, Changed int64
	// Settings is what the client must send from now on, after a SET or RESET. Otherwise it is nil.
	Settings Settings
}

// call is one run of a statement.
type call struct {
	db *db.DB
	*statement
	Request
	ctx context.Context
	pin *Pin
	reads
	// params has a value for each ? mark: those of Params, or the current row of Rows.
	params []value.Param
	// preparing says that the parameters have no values yet.
	preparing bool
}

// Run runs a statement.
func Run(ctx context.Context, db *db.DB, r Request) (*Result, error) {
	return (&call{db: db, Request: r, ctx: ctx}).start()
}

// RunTicket runs the statement of a ticket, unless the ticket holds its result.
func RunTicket(ctx context.Context, db *db.DB, t Ticket) (*Result, error) {
	if t.Report != nil {
		rows, err := t.Report.Rows()
		return &Result{Stream: rows, Close: func() {}, Ticket: t, Rows: -1}, err
	}
	return (&call{db: db, Request: Request{Statement: t.SQL, Options: t.Options}, ctx: ctx, pin: t.Pin}).start()
}

func (c *call) start() (_ *Result, err error) {
	if c.statement, err = parse(c.Statement); err != nil {
		return nil, err
	}
	switch {
	case c.pin != nil && c.form != "":
		return nil, fault.Invalid(`"pin" goes with a SELECT`)
	case c.AutocommitErr != nil && c.writes() && c.Transaction == "":
		return nil, c.AutocommitErr
	case c.ExpectedVersion != nil && !c.writes():
		return nil, fault.Invalid(`"expected_version" goes with a statement that commits to a table`)
	case c.MinVersion != nil && (len(c.tables) == 0 || catalog.IsSystem(c.tables[0].text)):
		return nil, fault.Invalid(`"min_version" goes with a statement that names a table`)
	case c.Rows != nil && c.Rows.Schema.NumFields() != c.placeholders:
		return nil, c.wrongParameterCount(c.Rows.Schema.NumFields())
	case c.Rows == nil && len(c.Params) != c.placeholders:
		return nil, c.wrongParameterCount(len(c.Params))
	}
	if i, inserts := c.command.(*insert); inserts && i.overwrite && c.MayBeTruncated && c.Transaction == "" {
		return nil, ErrMayBeTruncated
	}
	if c.params, err = value.DecodeParams(c.Params); err != nil {
		return nil, err
	}
	if err := c.awaitVersions(); err != nil {
		return nil, err
	}
	outcome, err := c.runOrReplay()
	if err != nil {
		return nil, c.locate(err)
	}
	if result, isQuery := outcome.(*Result); isQuery {
		return result, nil
	}
	return c.result(outcome)
}

func (c *call) wrongParameterCount(values int) error {
	return fault.Invalid("the statement has %d ? marks, and was given %d parameters", c.placeholders, values)
}

// writes reports whether the statement commits to a table.
func (s *statement) writes() bool {
	return len(s.tables) > 0 && (s.form.CountsRows() || s.form == report.Optimized)
}

// runOrReplay first looks for an earlier run with the same request id, since the table may have changed
// so that the statement is no longer valid.
func (c *call) runOrReplay() (any, error) {
	if c.RequestID != "" && c.writes() {
		if outcome, err := c.db.Txns.Replay(c.ctx, c.write()); outcome.Replayed || err != nil {
			return outcome, err
		}
	}
	if i, inserts := c.command.(*insert); c.Rows != nil && (!inserts || i.query != nil) {
		return c.runEachRow()
	}
	return c.runCommand()
}

// write returns the options of the statement's write, which is to the first table that it names.
func (c *call) write() txn.Write {
	w := txn.Write{
		Table: c.tables[0].text, Transaction: c.Transaction,
		ExpectedVersion: c.ExpectedVersion, Note: c.Note, RequestID: c.RequestID,
	}
	if c.RequestID != "" {
		options := c.Options
		options.Transaction, options.Settings, options.MinVersion = "", nil, nil     // A retry may have others.
		origin, _ := json.Marshal(Ticket{SQL: c.text, Options: options})             // It came from JSON.
		w = w.Identify("", map[string]string{"table": "", "Origin": string(origin)}) // Digests are stored, so these keys stay.
	}
	return w
}

// locate gives a position to the error for a missing table.
func (s *statement) locate(err error) error {
	if missing, ok := errors.AsType[txn.Missing](err); ok {
		for _, t := range s.tables {
			if strings.EqualFold(t.text, missing.Table) {
				return fault.NotFound("%v", s.errorAt(t.offset, err))
			}
		}
	}
	return err
}

func isMissing(err error) bool { return errors.As(err, new(txn.Missing)) }

func changed(outcome any) int64 {
	o, _ := outcome.(txn.Outcome)
	return *cmp.Or(o.Rows, new(int64))
}
