package commitlog

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"flightd/internal/fault"
	"flightd/internal/parallel"
	"flightd/internal/store"
)

// Read calls apply with each entry after a position, in order. That costs one listing, and one read for each entry.
// It fails with ErrTrimmed if the reader must load the checkpoint first.
func (l Log) Read(ctx context.Context, after Position, apply func(Entry) error) error {
	for missed := uint64(0); ; missed = after.Slot + 1 {
		// The listing includes the position's own entry, so that a store that was emptied does not pass for an idle one.
		files, err := l.list(ctx, EntryDir, after.Slot)
		if err != nil {
			return err
		} else if len(files) == 0 && after.Slot > 0 {
			if covered, err := l.isCovered(ctx, after.Slot); err != nil {
				return err
			} else if !covered {
				return l.missing(after.Slot)
			}
		}
		files = slices.DeleteFunc(files, func(f file) bool { return f.slot == after.Slot })
		problem, err := l.readListed(ctx, &after, files, apply)
		if problem == nil || err != nil {
			return err
		}
		if trimmed, err := l.isCovered(ctx, after.Slot+1); err != nil {
			return err
		} else if trimmed {
			return ErrTrimmed
		}
		// A listing may show an entry and miss the one before, if both were written meanwhile. The next will not.
		if missed == after.Slot+1 {
			return problem
		}
	}
}

// readListed applies entries and advances the position, until it meets a problem: an entry that is missing, or that
// cannot be used.
func (l Log) readListed(ctx context.Context, at *Position, files []file, apply func(Entry) error) (problem, err error) {
	run := 0
	for run < len(files) && files[run].slot == at.Slot+1+uint64(run) {
		run++
	}
	for content, err := range parallel.InOrder(parallel.Inputs(files[:run]), store.Parallelism(l.Store, 2), func(f file) ([]byte, error) {
		return l.content(ctx, f)
	}) {
		if isGone(err) {
			return l.missing(at.Slot + 1), nil
		} else if err != nil {
			return nil, err
		}
		entry, err := decodeEntry(*at, content)
		if err != nil {
			return l.damaged(entryPath(at.Slot+1), err), nil
		} else if err := apply(entry); err != nil {
			return nil, err
		}
		*at = entry.Position
	}
	if run < len(files) {
		return l.missing(at.Slot + 1), nil
	}
	return nil, nil
}

func (l Log) content(ctx context.Context, f file) ([]byte, error) {
	content := make([]byte, f.Bytes)
	return content, l.Store.ReadAt(ctx, f.Path, content, 0)
}

// isGone reports whether a read failed because the file is no longer the one that was listed.
func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// Verify fails unless a position is in the log's history, or before its checkpoint. So it refuses the position of
// another log, and one that this log has not reached. A store without a log gives ErrNoLog.
func (l Log) Verify(ctx context.Context, p Position, tempDir string) error {
	if _, err := l.newestCheckpoint(ctx); err != nil {
		return err
	}
	problem := l.missing(p.Slot)
	files, err := l.list(ctx, EntryDir, p.Slot)
	if err != nil {
		return err
	} else if len(files) > 0 && files[0].slot == p.Slot {
		content, err := l.content(ctx, files[0])
		if err != nil && !isGone(err) {
			return err
		}
		h, _, err := readFile(bytes.NewReader(content), files[0].Bytes)
		if err == nil && h.Position.Log == p.Log && h.Position.Term == p.Term {
			return nil
		} else if err == nil {
			err = fault.Corrupt("it is not the entry that this data folder has applied")
		}
		problem = l.damaged(files[0].Path, err)
	}
	return l.Load(ctx, tempDir, func(checkpoint Position, _ io.Reader) error {
		switch {
		case checkpoint.Log != p.Log:
			return ErrOtherLog
		case checkpoint.Slot > p.Slot || checkpoint.Slot == p.Slot && checkpoint.Term == p.Term:
			return nil
		}
		return problem
	})
}

// Check verifies all that a rebuild would read: the newest checkpoint, and the entries after it.
func (l Log) Check(ctx context.Context, tempDir string) error {
	for {
		err := l.Load(ctx, tempDir, func(checkpoint Position, _ io.Reader) error {
			return l.Read(ctx, checkpoint, func(Entry) error { return nil })
		})
		if !errors.Is(err, ErrTrimmed) {
			return err
		}
	}
}
