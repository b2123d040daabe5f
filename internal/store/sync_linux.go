package store

import "golang.org/x/sys/unix"

// startSync also gives the file its blocks, which changes its inode. Sync reports any failure.
func (w *diskWriter) startSync() {
	_ = unix.SyncFileRange(int(w.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}
