package commitlog

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"flightd/internal/fault"
	"flightd/internal/space"
	"flightd/internal/store"
)

// Start returns the position of a new log, which has no primary. WriteCheckpoint creates that log.
func Start() Position { return Position{Log: rand.Text(), SteppedDown: true} }

// WriteCheckpoint stores the effect of all entries up to a position, unless that slot has a checkpoint. It is safe
// for a server that is no longer the primary.
func (l Log) WriteCheckpoint(ctx context.Context, p Position, body func(io.Writer) error) error {
	err := store.Write(ctx, l.Store.Add, checkpointPath(p.Slot), func(w io.Writer) error { return writeFile(w, header{Position: p}, body) })
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return l.Store.SyncDir(ctx, CheckpointDir)
}

// Trim deletes what the checkpoint of a position makes needless. The entry of that slot stays, so a reader that is
// behind finds a gap, and not the end of the log. It is safe for a server that is no longer the primary.
func (l Log) Trim(ctx context.Context, checkpoint Position) error {
	// Checkpoints go first. So while one exists, no later entry is deleted, which isCovered relies on.
	for _, dir := range []string{CheckpointDir, EntryDir} {
		files, err := l.list(ctx, dir, 0)
		if err != nil {
			return err
		}
		files = slices.DeleteFunc(files, func(f file) bool {
			_, isFence := slices.BinarySearch(checkpoint.Fences, f.slot)
			return f.slot >= checkpoint.Slot || isFence && dir == EntryDir
		})
		if err := store.Each(ctx, l.Store, files, func(ctx context.Context, f file) error { return l.Store.Delete(ctx, f.Path) }); err != nil {
			return err
		}
	}
	return nil
}

// newestCheckpoint returns ErrNoLog for a store that has neither checkpoints nor entries.
func (l Log) newestCheckpoint(ctx context.Context) (file, error) {
	// The second listing finds a checkpoint that was written during the first.
	for attempt := 0; ; attempt++ {
		if files, err := l.list(ctx, CheckpointDir, 0); err != nil {
			return file{}, err
		} else if len(files) > 0 {
			return files[len(files)-1], nil
		} else if attempt > 0 {
			return file{}, fault.Corrupt("the log's checkpoint is missing from %s", l.Store.Locate(CheckpointDir))
		}
		if entries, err := l.list(ctx, EntryDir, 0); err != nil {
			return file{}, err
		} else if len(entries) == 0 {
			return file{}, ErrNoLog
		}
	}
}

// isCovered reports whether a checkpoint includes a slot. If none does, the slot's entry was never deleted.
func (l Log) isCovered(ctx context.Context, slot uint64) (bool, error) {
	newest, err := l.newestCheckpoint(ctx)
	return newest.slot >= slot, err
}

// Load copies the newest checkpoint to a temporary file, verifies it, and then calls load.
func (l Log) Load(ctx context.Context, tempDir string, load func(p Position, body io.Reader) error) error {
	for gone := ""; ; {
		newest, err := l.newestCheckpoint(ctx)
		if err != nil {
			return err
		}
		copied, err := l.download(ctx, newest, tempDir)
		if isGone(err) && newest.Path != gone { // A newer one has replaced it.
			gone = newest.Path
			continue
		} else if err != nil {
			return err
		}
		defer copied.Close()
		h, body, err := readFile(copied, newest.Bytes)
		if err == nil && h.Position.Slot != newest.slot {
			err = fault.Corrupt("it is the checkpoint of entry %d", h.Position.Slot)
		}
		if err != nil {
			return l.damaged(newest.Path, err)
		}
		return load(h.Position, body)
	}
}

func (l Log) download(ctx context.Context, f file, tempDir string) (*os.File, error) {
	if err := space.Require(tempDir, f.Bytes); err != nil {
		return nil, err
	}
	copied, err := os.CreateTemp(tempDir, "checkpoint")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Remove(copied.Name()), store.CopyTo(ctx, copied, l.Store, f.Entry)); err != nil {
		return nil, errors.Join(err, copied.Close())
	}
	return copied, nil
}

// DeleteUnfinished deletes what a crash left of entries and checkpoints that were being written. A write that is
// under way fails.
func (l Log) DeleteUnfinished(ctx context.Context) error {
	if l.Store.Remote() { // Only a checkpoint is written in parts.
		return l.Store.AbortUploads(ctx, CheckpointDir+"/")
	}
	for _, dir := range []string{CheckpointDir, EntryDir} {
		entries, err := l.Store.ListAfter(ctx, dir, "")
		for _, entry := range entries {
			// Another server may be using its probe for store.CheckExclusive.
			if name := path.Base(entry.Path); name[0] == '.' && !strings.HasPrefix(name, ".probe-") {
				err = errors.Join(err, l.Store.Delete(ctx, entry.Path))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
