package table

import (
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
	Table         string `json:"table"`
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
}

// Vacuum forgets the versions that were replaced longer ago than the retention, deletes the
// files that only they held, and leaves no trace of them in the manifest's files.
func (db *DB) Vacuum(ctx context.Context, r VacuumRequest) (Vacuumed, error) {
	if r.RetainSeconds != nil && (*r.RetainSeconds < 0 || *r.RetainSeconds > snapshot.MaxRetainSeconds) {
		return Vacuumed{}, fault.Invalid("retain_seconds must be from 0 to a century")
	}
	resume, err := db.pauseFor(ctx, r.Table, r.Table)
	if err != nil {
		return Vacuumed{}, err
	}
	defer resume()
	outcome, err := db.vacuum(ctx, r)
	if table := db.manifest.Catalog().Table(r.Table); err == nil && !r.DryRun && table != nil {
		err = db.manifest.Scrub(table)
	}
	return outcome, err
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
	} else {
		outcome.OldestVersion, files, err = db.manifest.Forget(table, wanted)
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
