package store

import (
	"bufio"
	"errors"
	"os"
	"sync"

	"flightd/internal/space"
)

const (
	// bufferBytes is the size up to which a file takes one system call to write.
	bufferBytes = 16 << 10
	// A file of up to smallFileBytes is synced with others. A larger one would keep them waiting.
	smallFileBytes = 128 << 10
)

var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bufferBytes) }}

type diskWriter struct {
	*os.File
	// buffer is nil once Finish has returned it to its pool.
	buffer *bufio.Writer
	bytes  int
	group  *groupSync
	// rename, if set, moves a hidden file to its name.
	rename   func() error
	finished bool
	meter    space.Meter
}

func (w *diskWriter) Write(p []byte) (int, error) {
	if w.buffer == nil {
		return 0, os.ErrClosed
	} else if err := w.meter.Add(w.Name(), len(p)); err != nil {
		return 0, err
	}
	w.bytes += len(p)
	return w.buffer.Write(p)
}

func (w *diskWriter) Finish() error {
	if w.buffer == nil {
		return os.ErrClosed
	}
	err := w.buffer.Flush()
	w.buffer.Reset(nil)
	buffers.Put(w.buffer)
	w.buffer = nil
	if err == nil && w.bytes <= smallFileBytes {
		err = w.group.sync(w)
	} else if err == nil {
		err = w.Sync()
	}
	if err = errors.Join(err, w.Close()); err == nil && w.rename != nil {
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

// folder is the syncable for the names in a folder.
type folder struct {
	disk *Disk
	name string
}

func (folder) startSync() {}

func (f folder) Sync() error {
	file, err := f.disk.open(f.name, os.O_RDONLY)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
