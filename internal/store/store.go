// Package store holds immutable files under slash-separated paths. All data-file I/O goes
// through it, so that tests can fail any operation.
package store

import (
	"context"
	"io"

	"flightd/internal/fault"
)

// ErrStartOver is how Finish says that the store has lost the file's content, and would take it again.
var ErrStartOver = fault.Unavailable("a concurrent request ended the upload; write the file again")

// Store is safe for concurrent use. A missing file gives an error that wraps fs.ErrNotExist.
type Store interface {
	// Create starts a file. If the name is taken, it or Finish fails with fs.ErrExist.
	Create(ctx context.Context, path string) (Writer, error)
	// Replace starts a file that appears whole at Finish, in place of any of that name. A crash
	// may leave a file beside it whose name starts with a dot.
	Replace(ctx context.Context, path string) (Writer, error)
	// Add is Replace for a name that is written once: if it is taken, Finish fails with fs.ErrExist. Of any
	// number of writers, on any machines, one succeeds. A write that arrives late cannot overwrite a newer file.
	Add(ctx context.Context, path string) (Writer, error)
	// SyncDir makes the names of the finished files in dir survive a crash.
	SyncDir(ctx context.Context, dir string) error
	// ReadAt fills all of p or fails: past the end, with io.EOF or io.ErrUnexpectedEOF.
	ReadAt(ctx context.Context, path string, p []byte, offset int64) error
	// List returns the files at any depth under dir, which need not exist.
	List(ctx context.Context, dir string) ([]Entry, error)
	// ListAfter returns, in order, the files of a folder without subfolders whose names sort after a name.
	ListAfter(ctx context.Context, dir, after string) ([]Entry, error)
	// Delete removes a file or an empty folder. One that is already gone is no error.
	Delete(ctx context.Context, path string) error
	// Locate returns the name under which other programs find a path.
	Locate(path string) string
	// Remote reports whether a call costs far more than its bytes, so that callers should make
	// few and large ones, many at once.
	Remote() bool
	// AbortUploads removes the unfinished uploads, which List does not show, of the paths that start with prefix.
	// No such path may still be being written.
	AbortUploads(ctx context.Context, prefix string) error
}

// Writer is a file being written. Its owner ends it with Finish or Abort.
type Writer interface {
	io.Writer
	// Finish makes the content durable.
	Finish() error
	// Abort removes the file. It does nothing after a successful Finish. A file of Replace or Add that has
	// appeared stays, even if Finish failed, because a reader may have seen it.
	Abort()
}

// Parallelism returns how many calls one task should have under way in st. For a disk, that is local.
func Parallelism(st Store, local int) int {
	if st.Remote() {
		return max(local, 32)
	}
	return local
}

// Entry is one listed file.
type Entry struct {
	Path  string
	Bytes int64
}
