// Package space keeps a disk from filling up, and keeps some of it in reserve for when it has.
package space

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/dustin/go-humanize"

	"flightd/internal/fault"
)

// FloorBytes is the free space below which no data is written.
const FloorBytes = 128 << 20

// Free returns how much this process may still write to the file system that holds path.
func Free(path string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	blocks := stat.Bavail
	switch {
	case stat.Blocks == 0: // Some network file systems report no size.
		return 1 << 62, nil
	case os.Geteuid() == 0:
		blocks = stat.Bfree
	}
	return int64(blocks * uint64(stat.Bsize)), nil
}

// Require refuses to write bytes that would leave less than the floor.
func Require(path string, bytes int64) error {
	free, err := Free(path)
	if err == nil && free-bytes < FloorBytes {
		return fault.Exhausted("the disk is nearly full: it has %s free, and writes must leave %s; "+
			"free some space, or use drop_table, truncate and vacuum, which still work", size(free), size(FloorBytes))
	}
	return err
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// Used returns the space that the files in a folder take, without their holes.
func Used(dir string) (bytes int64) {
	entries, _ := os.ReadDir(dir) // What cannot be read is gone, or not there yet.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
	}
	return bytes
}

// Meter checks the floor as a file grows. It lets the first mebibyte pass, so that the small
// records of a drop or a vacuum can still be written.
type Meter struct{ unchecked int64 }

// Add is called before bytes are written to the file system that holds path.
func (m *Meter) Add(path string, bytes int) error {
	if m.unchecked += int64(bytes); m.unchecked < 1<<20 {
		return nil
	}
	m.unchecked = 0
	return Require(path, int64(bytes))
}
