package protocol

import (
	"cmp"
	"context"

	"flightd/internal/fault"
	"flightd/internal/feed"
	"flightd/internal/query"
	"flightd/internal/snapshot"
)

// Changes is the keys that make a ticket one for the change feed.
type Changes struct {
	ChangesAfter *int64           `json:"changes_after,omitempty"`
	InitialScan  bool             `json:"initial_scan,omitempty"`
	Follow       bool             `json:"follow,omitempty"`
	TableID      snapshot.TableID `json:"table_id,omitempty"`
}

// IsFeed reports whether the ticket is for the change feed.
func (c Changes) IsFeed() bool { return c != Changes{} }

// Feed plans the ticket's change feed.
func (f Front) Feed(ctx context.Context, t Ticket) (*feed.Feed, error) {
	switch {
	case t.ChangesAfter == nil && !t.InitialScan:
		return nil, fault.Invalid(`"follow" and "table_id" are for the change feed: give "changes_after" or "initial_scan" too`)
	case t.Limit != nil || t.Skipping != nil:
		return nil, fault.Invalid(`the change feed takes neither "limit" nor "skipping"; SQL can select from table_changes with both`)
	case t.Follow && (t.Part != nil || *cmp.Or(t.Endpoints, new(1)) != 1):
		return nil, fault.Invalid(`"follow" is one stream, so it takes no "endpoints"`)
	}
	changes := t.Changes
	t.Changes = Changes{}
	r, err := t.request()
	if err != nil {
		return nil, err
	}
	return feed.Open(ctx, f.DB.Query, feed.Request{
		Range:   feed.Range{At: r.At, After: changes.ChangesAfter, InitialScan: changes.InitialScan, TableID: changes.TableID},
		Columns: r.Columns, Where: r.Where, Follow: changes.Follow, Part: r.Part,
	})
}

// SplitFeed is Split for the change feed. Read in order, the tickets give its rows in order.
func (t Ticket) SplitFeed(f *feed.Feed) []Ticket {
	last, count := f.Last(), *cmp.Or(t.Endpoints, new(1))
	t.AsOf, t.Endpoints, t.TableID, t.ChangesAfter = "", nil, last.Table, cmp.Or(t.ChangesAfter, &last.Version)
	if !t.Follow {
		t.Version = &last.Version
	}
	if t.Part != nil || count == 1 {
		return []Ticket{t}
	}
	tickets := make([]Ticket, count)
	for i := range tickets {
		tickets[i] = t
		tickets[i].Part = &query.Part{Index: i, Count: count, Table: last.Table}
	}
	return tickets
}
