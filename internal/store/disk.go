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
)

// Disk is a Store in a local folder. Its files are private to their owner.
type Disk struct {
	root string
	// parentsSynced holds the folders whose own entries in their parents are known to be durable.
	parentsSynced sync.Map
	// syncs maps a folder to its *groupSync.
	syncs sync.Map
}

// NewDisk returns the store in the existing folder root.
func NewDisk(root string) *Disk { return &Disk{root: root} }

// Locate implements Store.
func (d *Disk) Locate(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

// Create implements Store.
func (d *Disk) Create(_ context.Context, name string) (Writer, error) {
	file, err := d.open(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(d.Locate(path.Dir(name)), 0o700); err == nil {
			file, err = d.open(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
		}
	}
	if err != nil {
		return nil, err
	}
	w := &diskWriter{File: file, buffer: buffers.Get().(*bufio.Writer), group: d.groupOf(path.Dir(name))}
	w.buffer.Reset(file)
	return w, nil
}

func (d *Disk) open(name string, flags int) (*os.File, error) {
	// O_NONBLOCK does nothing to a file or a folder. It saves the four system calls in which package os sets and clears it.
	return os.OpenFile(d.Locate(name), flags|syscall.O_NONBLOCK, 0o600)
}

func (d *Disk) groupOf(dir string) *groupSync {
	group, _ := d.syncs.LoadOrStore(dir, new(groupSync))
	return group.(*groupSync)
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
	if err := d.groupOf(dir).sync(folder{d, dir}); err != nil {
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
	file, err := d.open(name, os.O_RDONLY)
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
