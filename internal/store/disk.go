package store

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"

	"flightd/internal/space"
)

// smallFileBytes is the size up to which a file takes one system call to write.
const smallFileBytes = 16 << 10

// Disk is a Store in a local folder. Its files are private to their owner.
type Disk struct {
	root string
	// parentsSynced holds the folders whose own entries in their parents are known to be durable.
	parentsSynced sync.Map
	// syncs maps a folder to its *sharedSync.
	syncs sync.Map
}

// NewDisk returns the store in the existing folder root.
func NewDisk(root string) *Disk { return &Disk{root: root} }

// Locate implements Store.
func (d *Disk) Locate(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

// Create implements Store.
func (d *Disk) Create(_ context.Context, name string) (Writer, error) {
	if err := os.MkdirAll(d.Locate(path.Dir(name)), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(d.Locate(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, err
	}
	return &diskWriter{File: file, buffer: bufio.NewWriterSize(file, smallFileBytes)}, nil
}

// Replace implements Store.
func (d *Disk) Replace(ctx context.Context, name string) (Writer, error) {
	return d.createHidden(ctx, name, os.Rename)
}

// Add implements Store. NFS has hard links but no exclusive rename, and some SMB shares have only that.
func (d *Disk) Add(ctx context.Context, name string) (Writer, error) {
	return d.createHidden(ctx, name, func(from, to string) error { return moveExclusive(from, to, os.Link, renameExclusive) })
}

// createHidden starts a hidden file, which Finish moves to its name.
func (d *Disk) createHidden(ctx context.Context, name string, move func(from, to string) error) (Writer, error) {
	hidden := path.Join(path.Dir(name), "."+rand.Text())
	w, err := d.Create(ctx, hidden)
	if err == nil {
		w.(*diskWriter).rename = func() error { return move(d.Locate(hidden), d.Locate(name)) }
	}
	return w, err
}

// SyncDir implements Store. The first call for a folder also syncs the folders above it.
func (d *Disk) SyncDir(ctx context.Context, dir string) error {
	shared, _ := d.syncs.LoadOrStore(dir, new(sharedSync))
	if err := shared.(*sharedSync).do(func() error {
		folder, err := os.OpenFile(d.Locate(dir), os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		return errors.Join(folder.Sync(), folder.Close())
	}); err != nil {
		return err
	}
	if _, done := d.parentsSynced.Load(dir); done || dir == "." {
		return nil
	}
	if err := d.SyncDir(ctx, path.Dir(dir)); err != nil {
		return err
	}
	d.parentsSynced.Store(dir, true)
	return nil
}

// ReadAt implements Store.
func (d *Disk) ReadAt(_ context.Context, name string, p []byte, offset int64) error {
	// O_NONBLOCK does nothing to a regular file. It saves the four system calls in which package os sets and clears it.
	file, err := os.OpenFile(d.Locate(name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(p, offset)
	return err
}

// List implements Store.
func (d *Disk) List(_ context.Context, dir string) ([]Entry, error) {
	var entries []Entry
	err := fs.WalkDir(os.DirFS(d.root), dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return unlessMissing(err)
		}
		info, err := entry.Info()
		if err == nil {
			entries = append(entries, Entry{Path: name, Bytes: info.Size()})
		}
		return unlessMissing(err)
	})
	return entries, err
}

// Delete implements Store.
func (d *Disk) Delete(_ context.Context, name string) error {
	d.parentsSynced.Delete(name)
	d.syncs.Delete(name)
	return unlessMissing(os.Remove(d.Locate(name)))
}

// Remote implements Store.
func (d *Disk) Remote() bool { return false }

// AbortUploads implements Store. List sees every unfinished file on a disk.
func (d *Disk) AbortUploads(context.Context, string) error { return nil }

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

type diskWriter struct {
	*os.File
	buffer *bufio.Writer
	// rename, if set, moves a hidden file to its name.
	rename   func() error
	finished bool
	meter    space.Meter
}

func (w *diskWriter) Write(p []byte) (int, error) {
	if err := w.meter.Add(w.Name(), len(p)); err != nil {
		return 0, err
	}
	return w.buffer.Write(p)
}

func (w *diskWriter) Finish() error {
	err := errors.Join(w.buffer.Flush(), w.Sync(), w.Close())
	if err == nil && w.rename != nil {
		err = w.rename()
	}
	w.finished = err == nil
	return err
}

func (w *diskWriter) Abort() {
	if !w.finished {
		// What cannot be removed now is deleted at the next start.
		_ = w.Close()
		_ = os.Remove(w.Name())
	}
}
