package maintain

import (
	"context"
	"errors"
	"time"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/manifest"
)

// VacuumRequest asks for vacuum.
type VacuumRequest struct {
	txn.Write
	RetainSeconds *int64 `json:"retain_seconds,omitempty"`
	DryRun        bool   `json:"dry_run,omitempty"`
}

// Vacuumed is the outcome of vacuum.
type Vacuumed struct {
	FilesDeleted int   `json:"files_deleted"`
	BytesDeleted int64 `json:"bytes_deleted"`
	// OldestVersion is the first that can still be read.
	OldestVersion int64 `json:"oldest_version"`
	// HeldBack says that an open scan or transaction kept versions that were old enough to go.
	HeldBack bool `json:"held_back"`
	Replayed bool `json:"replayed,omitempty"`
}

// Vacuum forgets the versions that were replaced longer ago than the retention, deletes the
// files that only they held, and leaves no trace of them in the manifest's files.
func (svc *Service) Vacuum(ctx context.Context, r VacuumRequest) (Vacuumed, error) {
	if r.RetainSeconds != nil && (*r.RetainSeconds < 0 || *r.RetainSeconds > snapshot.MaxRetainSeconds) {
		return Vacuumed{}, fault.Invalid("retain_seconds must be from 0 to a century")
	}
	if r.Transaction != "" {
		return Vacuumed{}, fault.Invalid("vacuum cannot be part of a transaction, since no rollback brings files back; run it after the commit")
	}
	if r.DryRun {
		r.RequestID = ""
	}
	resume, err := svc.Pause(ctx, r.Table)
	if err != nil {
		return Vacuumed{}, err
	}
	defer resume()
	outcome, replayed, err := txn.RunUnversioned(ctx, svc.Manager, r.Write, func() (Vacuumed, error) {
		head, release, err := svc.Head(ctx, r.Table)
		if err != nil {
			return Vacuumed{}, err
		}
		defer release()
		outcome, err := svc.vacuum(ctx, head, r)
		if table := svc.Manifest.Catalog().ByID(head.Table); err == nil && !r.DryRun && table != nil {
			err = errors.Join(svc.Indexer.Erase(ctx, table.Table), svc.Manifest.EraseForgotten(table))
		}
		return outcome, err
	})
	outcome.Replayed = replayed
	return outcome, err
}

// vacuum takes a table whose head is pinned.
func (svc *Service) vacuum(ctx context.Context, table *manifest.Table, r VacuumRequest) (outcome Vacuumed, err error) {
	retain := table.Properties.RetainSeconds
	if r.RetainSeconds != nil {
		retain = *r.RetainSeconds
	}
	wanted := table.Version
	if retain > 0 {
		oldest, err := svc.Manifest.AsOf(table, time.Now().Add(-time.Duration(retain)*time.Second))
		if err != nil {
			return outcome, err
		}
		wanted = oldest.Version
	}
	outcome.OldestVersion = svc.Manifest.MaxHorizon(table, wanted)
	var files []manifest.ObsoleteFile
	if r.DryRun {
		files = table.ObsoleteBy(outcome.OldestVersion)
	} else if err = svc.Delta.Forget(ctx, table, outcome.OldestVersion); err == nil {
		outcome.OldestVersion, files, err = svc.Manifest.Forget(table, outcome.OldestVersion)
	}
	if errors.Is(err, manifest.ErrUncertain) && len(files) == 0 { // If it lands, no later vacuum finds these files.
		var doubtful []string
		for _, file := range table.ObsoleteBy(outcome.OldestVersion) {
			doubtful = append(doubtful, table.Table.Path(file.ID))
		}
		svc.DeleteOnceSettled(doubtful)
	}
	outcome.FilesDeleted, outcome.HeldBack = len(files), outcome.OldestVersion < wanted
	var paths []string
	for _, file := range files {
		outcome.BytesDeleted += file.Bytes
		if !r.DryRun {
			paths = append(paths, table.Table.Path(file.ID))
		}
	}
	return outcome, errors.Join(err, svc.Deleter.Delete(ctx, paths))
}
