package table

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"flightd/internal/auth"
	"flightd/internal/budget"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

// maxLosses is how often a job loses the race to commit before it takes its tables' commit locks alone.
const maxLosses = 2

// job is work that commits as one: a single statement, or a transaction.
type job struct {
	db     *DB
	caller *auth.Principal
	// explicit is true for a transaction.
	explicit bool
	// holders counts those who use the job. The last to leave cleans up.
	holders atomic.Int32
	// held maps keys to work in the transaction that spans several calls.
	held sync.Map
	// keyMemory holds the upserts' keys that are loaded.
	keyMemory *budget.Reservation

	// mu is held while the fields below are used. A single statement has no need of it.
	mu       sync.Mutex
	catalog  manifest.Catalog
	drafts   map[string]*draft
	receipts map[string]pendingReceipt
	ended    bool
	losses   int
	// unloads drop the upserts' keys that are loaded.
	unloads []func()
	// readBytes and writeBytes are the sizes of the filters that a transaction keeps.
	readBytes, writeBytes int64
	// unlock is set while the job holds its tables' commit locks alone.
	unlock func()

	// ownedMu guards what the job must give back. Uploads add to it without mu.
	ownedMu  sync.Mutex
	files    map[string]bool
	cleanups []func()
}

func (db *DB) newJob(caller *auth.Principal, pin *manifest.Pin) *job {
	j := &job{db: db, caller: caller, files: map[string]bool{}, receipts: map[string]pendingReceipt{}}
	j.keyMemory = db.memory.Calls.Reserve(context.Background(), budget.Keys)
	j.atEnd(j.keyMemory.Release)
	j.holders.Store(1)
	j.startAt(pin)
	return j
}

// startAt gives the job a snapshot, and forgets what it drafted.
func (j *job) startAt(pin *manifest.Pin) {
	j.catalog, j.drafts = pin.Catalog, map[string]*draft{}
	j.atEnd(pin.Release)
}

func (j *job) atEnd(cleanup func()) {
	j.ownedMu.Lock()
	defer j.ownedMu.Unlock()
	j.cleanups = append(j.cleanups, cleanup)
}

// release ends a hold. The last deletes the files that the job did not commit.
func (j *job) release() {
	if j.holders.Add(-1) > 0 {
		return
	}
	j.db.abandon(slices.Collect(maps.Keys(j.files)))
	for _, cleanup := range j.cleanups {
		cleanup()
	}
}

// newFile returns the id for a file that goes at the job's end unless it is committed.
func (j *job) newFile(ctx context.Context, table snapshot.TableID) (snapshot.FileID, error) {
	if err := j.db.manifest.Writable(); err != nil {
		return 0, err
	}
	id, err := j.db.ids.new(ctx)
	if err == nil {
		j.ownedMu.Lock()
		defer j.ownedMu.Unlock()
		j.files[table.Path(snapshot.FileID(id))] = true
	}
	return snapshot.FileID(id), err
}

// blank returns the snapshot that a new table starts from.
func (j *job) blank(ctx context.Context, name string) (*snapshot.Snapshot, error) {
	id, err := j.db.ids.new(ctx)
	if err != nil {
		return nil, err
	}
	table := snapshot.TableID(id)
	j.atEnd(func() {
		if head := j.db.manifest.Catalog().Table(name); head == nil || head.Table != table {
			j.db.forget(context.Background(), table)
		}
	})
	return &snapshot.Snapshot{Table: table, Name: name}, nil
}

func (j *job) draft(ctx context.Context, name string) (d *draft, err error) {
	if d = j.drafts[manifest.Fold(name)]; d != nil {
		return d, nil
	}
	d = &draft{job: j, start: j.catalog.Table(name)}
	if d.start != nil {
		d.base = d.start.Snapshot
	} else if d.base, err = j.blank(ctx, name); err != nil {
		return nil, err
	}
	d.views = []*snapshot.Snapshot{d.base}
	j.drafts[manifest.Fold(name)] = d
	return d, nil
}

// commit stores all the drafts or none. It calls receipts once their versions are known.
func (j *job) commit(ctx context.Context, receipts func() []manifest.Receipt) (err error) {
	names := slices.Sorted(maps.Keys(j.drafts))
	for ; ; j.losses++ {
		if j.losses >= maxLosses && j.unlock == nil {
			if j.unlock, err = j.db.commitLocks.lock(ctx, names, exclusive); err != nil {
				return err
			}
		}
		heads := j.db.manifest.Catalog()
		for _, name := range names {
			if err := j.drafts[name].rebase(ctx, heads.Table(name)); err != nil {
				return err
			}
		}
		if err := j.propose(ctx, names, receipts); !errors.Is(err, manifest.ErrStale) {
			return err
		}
		j.db.metrics.Retries.Inc()
	}
}

func (j *job) propose(ctx context.Context, names []string, receipts func() []manifest.Receipt) error {
	if j.unlock == nil {
		unlock, err := j.db.commitLocks.lock(ctx, names, shared)
		if err != nil {
			return err
		}
		defer unlock()
	}
	// With nothing to store, as when an OPTIMIZE has committed its bins, a store that is away must not fail the job.
	changes := slices.ContainsFunc(names, func(name string) bool { return len(j.drafts[name].changes) > 0 })
	if changes || len(receipts()) > 0 {
		if err := j.db.ids.claim.confirm(ctx); err != nil {
			return err
		}
	}
	var proposal manifest.Proposal
	err := j.db.manifest.Commit(func(heads manifest.Catalog) (manifest.Proposal, error) {
		for _, name := range names {
			d := j.drafts[name]
			if err := d.catchUp(ctx, heads.Table(name)); err != nil {
				return proposal, err
			}
			for _, change := range d.changes {
				change.Note = strings.Join(d.notes, "; ")
				proposal.Changes = append(proposal.Changes, change)
			}
		}
		proposal.Receipts = receipts()
		return proposal, ctx.Err()
	})
	if err == nil {
		j.db.countCommit(proposal.Changes)
	}
	if err == nil || errors.Is(err, manifest.ErrUncertain) {
		j.handOver(proposal.Changes)
		if len(proposal.Changes) > 0 {
			j.db.ids.unmarked.Store(true)
		}
	}
	return err
}

// handOver leaves the files of a commit to the manifest.
func (j *job) handOver(changes []manifest.Change) {
	j.ownedMu.Lock()
	defer j.ownedMu.Unlock()
	for _, change := range changes {
		for _, edit := range change.Edits {
			for _, file := range edit.Add {
				delete(j.files, file.Path())
			}
			for _, id := range edit.Remove {
				if file := change.Base.File(id); file != nil {
					j.db.scanner.Evict(file)
				}
			}
		}
	}
}

// releaseLocks lets other jobs commit again.
func (j *job) releaseLocks() {
	if j.unlock != nil {
		j.unlock()
	}
	j.unlock, j.losses = nil, 0
}
