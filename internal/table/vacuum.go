package table

import (
	"cmp"
	"context"
	"errors"
	"time"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

// VacuumRequest is the body of vacuum.
type VacuumRequest struct {
	Write
	RetainSeconds *int64 `json:"retain_seconds,omitempty"`
	DryRun        bool   `json:"dry_run,omitempty"`
}

// Vacuumed is the outcome of vacuum.
type Vacuumed struct {
	FilesDeleted int   `json:"files_deleted"`
	BytesDeleted int64 `json:"bytes_deleted"`
	// OldestVersion is the first that can still be read.
	OldestVersion int64 `json:"oldest_version"`
	// HeldBack says that an open scan or job kept versions that were old enough to go.
	HeldBack bool `json:"held_back"`
	Replayed bool `json:"replayed,omitempty"`
}

// Vacuum forgets the versions that were replaced longer ago than the retention, deletes the
// files that only they held, and leaves no trace of them in the manifest's files.
func (db *DB) Vacuum(ctx context.Context, r VacuumRequest) (Vacuumed, error) {
	if r.RetainSeconds != nil && (*r.RetainSeconds < 0 || *r.RetainSeconds > snapshot.MaxRetainSeconds) {
		return Vacuumed{}, fault.Invalid("retain_seconds must be from 0 to a century")
	}
	caller, err := auth.Caller(ctx)
	if err != nil {
		return Vacuumed{}, err
	}
	if r.Transaction != "" {
		return Vacuumed{}, fault.Invalid("vacuum cannot be part of a transaction, since no rollback brings files back; run it after the commit")
	}
	if err := checkLabels(r.Note, r.RequestID); err != nil {
		return Vacuumed{}, err
	}
	if r.DryRun {
		r.RequestID = ""
	}
	resume, err := db.pauseFor(ctx, r.Table)
	if err != nil {
		return Vacuumed{}, err
	}
	defer resume()
	request := r.request(caller, "vacuum", r)
	outcome, replayed, err := once(db, request, nil, func() (Vacuumed, error) {
		if err := db.checkVersion(ctx, r.Write); err != nil {
			return Vacuumed{}, err
		}
		outcome, err := db.vacuum(ctx, r)
		if table := db.manifest.Catalog().Table(r.Table); err == nil && !r.DryRun && table != nil {
			err = db.manifest.Scrub(table)
		}
		if err != nil || request.id == "" {
			return outcome, err
		}
		return outcome, db.manifest.Commit(func(heads manifest.Catalog) (manifest.Proposal, error) {
			table := cmp.Or(heads.Table(r.Table), &manifest.Table{})
			return manifest.Proposal{Receipts: request.receipts(outcome, table.Snapshot)}, nil
		})
	})
	outcome.Replayed = replayed
	return outcome, err
}

// checkVersion returns the conflict, if any, of a request's expected_version with the table's head.
func (db *DB) checkVersion(ctx context.Context, w Write) error {
	if w.ExpectedVersion == nil {
		return nil
	}
	j, release, err := db.jobFor(ctx, "", w.Table)
	if err != nil {
		return err
	}
	defer release()
	return j.withDraft(ctx, w.Table, func(d *draft) error {
		_, err := d.expect(ctx, *w.ExpectedVersion, nil)
		return err
	})
}

func (db *DB) vacuum(ctx context.Context, r VacuumRequest) (outcome Vacuumed, err error) {
	table, pin, err := db.pinned(ctx, r.Table)
	if err != nil {
		return outcome, err
	}
	defer pin.Release()
	retain := table.Properties.RetainSeconds
	if r.RetainSeconds != nil {
		retain = *r.RetainSeconds
	}
	wanted := table.Version
	if retain > 0 {
		oldest, err := db.manifest.AsOf(table, time.Now().Add(-time.Duration(retain)*time.Second))
		if err != nil {
			return outcome, err
		}
		wanted = oldest.Version
	}
	outcome.OldestVersion = db.manifest.Reachable(table, wanted)
	var files []manifest.Retired
	if r.DryRun {
		files = table.RetiredBy(outcome.OldestVersion)
	} else if err = db.unpublish(ctx, table, outcome.OldestVersion); err == nil {
		outcome.OldestVersion, files, err = db.manifest.Forget(table, outcome.OldestVersion)
	}
	outcome.FilesDeleted, outcome.HeldBack = len(files), outcome.OldestVersion < wanted
	var paths []string
	for _, file := range files {
		outcome.BytesDeleted += file.Bytes
		if !r.DryRun {
			paths = append(paths, table.Table.Path(file.ID))
		}
	}
	return outcome, errors.Join(err, db.discard(ctx, paths))
}

// pinned returns the head of a table that exists.
func (db *DB) pinned(ctx context.Context, name string) (*manifest.Table, *manifest.Pin, error) {
	if err := checkName(name); err != nil {
		return nil, nil, err
	}
	caller, err := auth.Require(ctx, auth.Read, name)
	if err != nil {
		return nil, nil, err
	}
	pin := db.manifest.Pin(name)
	table := pin.Catalog.Table(name)
	if table == nil {
		pin.Release()
		return nil, nil, noSuchTable(caller, pin.Catalog, name)
	}
	return table, pin, nil
}
