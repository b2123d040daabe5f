package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/changes"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// ErrStopped ends a feed that follows when the server stops.
var ErrStopped = errors.New("the server is stopping")

// Emit takes a batch. If through is not 0, the batch ends the changes up to that version, and has no later ones.
type Emit func(batch arrow.RecordBatch, through int64) error

// run is the state of Feed.Run.
type run struct {
	*Feed
	stop <-chan struct{}
	emit Emit
	// at is the last version whose changes the reader has been given.
	at *snapshot.Snapshot

	messages *vec.Packer
	// held is the latest batch. It waits for the next, or for a through to carry.
	held arrow.RecordBatch
}

// Run passes the changes to emit. There is always a batch, and the last has a through. Once stop is closed, a feed
// that follows ends between two commits.
func (f *Feed) Run(ctx context.Context, stop <-chan struct{}, emit Emit) error {
	r := &run{Feed: f, emit: emit, at: f.source.from}
	r.messages = f.svc.NewPacker(f.presenter, &f.reader.query, f.presenter.Yielding(r.hold))
	f.reader.query.Flush = r.flush
	if f.request.Follow {
		r.stop = stop
	}
	err := r.catchUp(ctx, func() error {
		return f.source.each(func(version *snapshot.Snapshot, net changes.Net) error { return r.enqueue(ctx, version, net) })
	})
	for until := *cmp.Or(f.request.Version, new(int64(math.MaxInt64))); err == nil && f.request.Follow && r.at.Version < until; {
		select {
		case <-f.svc.Manifest.Superseded(r.at):
			err = r.follow(ctx, until)
		case <-stop:
			err = r.endEarly(ErrStopped)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

// follow sends the commits since r.at.
func (r *run) follow(ctx context.Context, until int64) error {
	head := r.svc.Manifest.Catalog().Head(r.at.Name, r.at.Table)
	if head == nil {
		return fault.NotFound("table %q was dropped, renamed or replaced; its changes were sent through version %d", r.at.Name, r.at.Version)
	} else if head.Version == r.at.Version {
		return nil
	}
	return r.catchUp(ctx, func() error {
		return changes.Commits(r.svc.Manifest, r.at, min(head.Version, until), func(c changes.Commit) error {
			if slices.ContainsFunc(c.Changes, r.changesColumns) {
				cause := fault.Conflict("version %d of table %q changed the columns, and a stream has one schema", c.After.Version, r.at.Name)
				return cmp.Or(r.sendThrough(ctx), r.endEarly(cause))
			}
			return r.enqueue(ctx, c.After, c.Net())
		})
	})
}

func (r *run) changesColumns(c changes.Change) bool {
	return r.request.Columns == nil && c.ChangesColumns(c.Before) ||
		!keepsColumns(c, slices.Concat(r.reader.query.Fields, r.reader.query.Filter.Fields()))
}

// catchUp sends the changes of the commits that enqueue finds. Only meanwhile does the feed count as a scan.
func (r *run) catchUp(ctx context.Context, enqueue func() error) error {
	defer r.svc.CountScan(&r.reader.query)()
	if err := enqueue(); err != nil {
		return err
	}
	return r.sendThrough(ctx)
}

func (r *run) enqueue(ctx context.Context, version *snapshot.Snapshot, net changes.Net) error {
	if r.reader.full() {
		if err := r.sendThrough(ctx); err != nil {
			return err
		}
		select {
		case <-r.stop:
			return r.endEarly(ErrStopped)
		default:
		}
	}
	r.at = version
	return cmp.Or(r.reader.enqueue(version, net), ctx.Err())
}

// endEarly returns the error that ends the feed after a through, and says how to go on.
func (r *run) endEarly(cause error) error {
	return fmt.Errorf(`%w; go on with "changes_after": %d`, cause, r.at.Version)
}

// flush sends all the rows that have been read.
func (r *run) flush() error {
	if err := r.messages.Flush(); err != nil {
		return err
	}
	return r.hold(nil)
}

// hold sends the batch that is held, and holds the next, which may be nil.
func (r *run) hold(next arrow.RecordBatch) error {
	last := r.held
	if r.held = next; last == nil {
		return nil
	}
	return r.send(last, 0)
}

// sendThrough sends the rest of the changes up to r.at. Before their last batch it lets go of the earlier versions,
// so a client that is told of a through can vacuum up to it.
func (r *run) sendThrough(ctx context.Context) error {
	if err := r.reader.read(ctx, r.messages.Add); err != nil {
		return err
	}
	older := r.pin
	r.pin = r.svc.Manifest.PinAgain(r.at)
	older.Release()
	err := r.messages.Flush()
	if err == nil && r.held == nil {
		err = r.presenter.Yielding(r.hold)(r.presenter.Empty())
	}
	if err != nil {
		return err
	}
	last := r.held
	r.held = nil
	return r.send(last, r.at.Version)
}

func (r *run) send(batch arrow.RecordBatch, through int64) error {
	r.svc.Metrics.RowsReturned.Add(float64(batch.NumRows()))
	return r.emit(batch, through)
}
