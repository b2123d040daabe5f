package feed

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform/present"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/query"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

// Request asks for a stream of changes.
type Request struct {
	Range
	// Columns is nil for all.
	Columns []string
	Where   *expr.Unbound
	// Follow goes on with later commits, up to Version if that is set.
	Follow bool
	// Part is nil for all the changes, as it must be with Follow.
	Part *query.Part
}

func (r Request) check() error {
	if r.Follow && (r.Transaction != "" || r.AsOf != nil) {
		return fault.Invalid(`"follow" waits for later commits, so it goes with neither "transaction" nor "as_of"`)
	}
	return r.Part.Check()
}

// Feed is a planned stream of changes. Vacuum keeps the versions that it has yet to send, until Close.
type Feed struct {
	svc       *query.Service
	request   Request
	source    *Source
	reader    *reader
	presenter *present.Presenter
	// pin holds the oldest version that the feed still needs.
	pin *manifest.Pin
}

// Open plans a feed.
func Open(ctx context.Context, svc *query.Service, r Request) (*Feed, error) {
	if err := r.check(); err != nil {
		return nil, err
	} else if err := svc.Await(ctx, r.Table, r.MinVersion, cmp.Or(r.Version, r.After)); err != nil {
		return nil, err
	}
	committed := r.Range
	if head := svc.Manifest.Catalog().Table(r.Table); r.Follow && r.Version != nil && head != nil && *r.Version > head.Version {
		committed.Version = &head.Version
	}
	t, release, err := svc.Use(ctx, r.Transaction, r.Table)
	if err != nil {
		return nil, err
	}
	defer release()
	f := &Feed{svc: svc, request: r}
	if f.source, err = NewSource(svc, t, committed); err != nil {
		return nil, err
	}
	var fields []column.Field
	if f.presenter, fields, err = present.Select(withOwnColumns(r.Columns), f.source.schema); err != nil {
		return nil, err
	}
	if f.reader, err = f.source.newReader(fields, r.Where); err != nil {
		return nil, err
	} else if r.Part != nil {
		f.reader.keepPart(int64(r.Part.Index), int64(r.Part.Count), f.source.rows)
	}
	f.pin = svc.Manifest.PinAgain(f.source.from)
	return f, nil
}

// Close ends the feed.
func (f *Feed) Close() { f.pin.Release() }

// Schema returns the schema of the feed's batches.
func (f *Feed) Schema() *arrow.Schema { return f.presenter.Schema() }

// Last returns the last version whose changes were found when the feed was opened.
func (f *Feed) Last() *snapshot.Snapshot { return f.source.last }

// Rows returns how many rows the feed gives, or -1 if only running it can tell.
func (f *Feed) Rows() int64 {
	if f.request.Follow {
		return -1
	}
	return f.reader.count
}
