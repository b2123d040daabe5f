package protocol

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
	"flightd/internal/inspect"
	"flightd/internal/query"
)

const maxEndpoints = 4096

// At picks a version of a table.
type At struct {
	Table       string `json:"table"`
	Version     *int64 `json:"version,omitempty"`
	MinVersion  *int64 `json:"min_version,omitempty"`
	AsOf        string `json:"as_of,omitempty"`
	Transaction string `json:"transaction,omitempty"`
}

func (v At) at() (query.At, error) {
	at := query.At{Table: v.Table, Version: v.Version, MinVersion: v.MinVersion, Transaction: v.Transaction}
	if v.AsOf == "" {
		return at, nil
	} else if v.Version != nil {
		return at, fault.Invalid(`give "version" or "as_of", not both`)
	}
	nanos, err := arrow.TimestampFromString(v.AsOf, arrow.Nanosecond)
	if err != nil {
		return at, fault.Invalid(`"as_of" must be a time such as 2025-01-31T12:00:00Z, not %q`, v.AsOf)
	}
	at.AsOf = new(nanos.ToTime(arrow.Nanosecond))
	return at, nil
}

func atVersion[Out any](run func(context.Context, query.At) (Out, error)) func(context.Context, At) (Out, error) {
	return func(ctx context.Context, v At) (none Out, _ error) {
		at, err := v.at()
		if err != nil {
			return none, err
		}
		return run(ctx, at)
	}
}

// Ticket is a scan. It is also a command for GetFlightInfo and GetSchema, and the body of explain.
type Ticket struct {
	At
	Filter
	Changes
	// Columns is nil for all.
	Columns   Names       `json:"columns,omitzero"`
	Limit     *int64      `json:"limit,omitempty"`
	Endpoints *int        `json:"endpoints,omitempty"`
	Skipping  *bool       `json:"skipping,omitempty"`
	Part      *query.Part `json:"part,omitempty"`
}

func (t Ticket) request() (query.Request, error) {
	if t.IsFeed() {
		return query.Request{}, fault.Invalid("this is for a scan, and the ticket is for the change feed")
	} else if t.Endpoints != nil && (*t.Endpoints < 1 || *t.Endpoints > maxEndpoints) {
		return query.Request{}, fault.Invalid(`"endpoints" must be from 1 to %d`, maxEndpoints)
	}
	at, atErr := t.at()
	where, whereErr := t.parse()
	r := query.Request{At: at, Columns: t.Columns, Where: where, Limit: t.Limit, ReadAll: t.Skipping != nil && !*t.Skipping, Part: t.Part}
	return r, cmp.Or(atErr, whereErr)
}

// Scan plans the ticket's scan.
func (f Front) Scan(ctx context.Context, t Ticket) (*query.Scan, error) {
	r, err := t.request()
	if err != nil {
		return nil, err
	}
	return f.DB.Query.Scan(ctx, r)
}

// Schema returns the schema that the ticket's scan would have.
func (f Front) Schema(ctx context.Context, t Ticket) (*arrow.Schema, error) {
	if t.IsFeed() {
		changes, err := f.Feed(ctx, t)
		if err != nil {
			return nil, err
		}
		defer changes.Close()
		return changes.Schema(), nil
	}
	r, err := t.request()
	if err != nil {
		return nil, err
	}
	scan, err := f.DB.Query.Plan(ctx, r)
	if err != nil {
		return nil, err
	}
	defer scan.Close()
	return scan.Schema(), nil
}

// Split returns a ticket for each endpoint. Together they give the rows of the ticket's scan,
// whatever is committed meanwhile. A scan with a limit has one.
func (t Ticket) Split(scan *query.Scan) []Ticket {
	count := 1
	if t.Part != nil {
		return []Ticket{t}
	} else if t.Endpoints != nil && t.Limit == nil {
		count = *t.Endpoints
	}
	t.AsOf, t.Endpoints = "", nil
	tickets := make([]Ticket, count)
	for i := range tickets {
		tickets[i] = t
		tickets[i].Version, tickets[i].Part = scan.PartOf(i, count)
	}
	return tickets
}

func (f Front) explain(ctx context.Context, t Ticket) (any, error) {
	r, err := t.request()
	if err != nil {
		return nil, err
	}
	return f.DB.Query.Explain(ctx, r)
}

type tableBody struct {
	Table string `json:"table"`
}

func (f Front) advise(ctx context.Context, r tableBody) (any, error) {
	return f.DB.Inspect.Advise(ctx, r.Table)
}

type layoutBody struct {
	tableBody
	Filter
	Columns Names `json:"columns,omitempty"`
}

func (f Front) picture(ctx context.Context, r layoutBody) (any, error) {
	where, err := r.parse()
	if err != nil {
		return nil, err
	}
	svg, err := f.DB.Inspect.Picture(ctx, inspect.LayoutRequest{Table: r.Table, Columns: r.Columns.paths(), Where: where})
	return map[string]string{"svg": svg}, err
}

type qualityBody struct {
	layoutBody
	Grain string `json:"grain,omitempty"`
}

func (f Front) quality(ctx context.Context, r qualityBody) (any, error) {
	grain, grainErr := fault.Lookup("grain", cmp.Or(r.Grain, "file"), []string{inspect.Files: "file", inspect.RowGroups: "row_group"})
	where, err := r.parse()
	if err := cmp.Or(grainErr, err); err != nil {
		return nil, err
	}
	return f.DB.Inspect.Quality(ctx, inspect.LayoutRequest{Table: r.Table, Columns: r.Columns.paths(), Where: where}, inspect.Grain(grain))
}
