package space

import (
	"crypto/rand"
	"errors"
	"io"
	"os"

	"flightd/internal/fault"
)

// ReserveBytes is the size of a full Reserve.
const ReserveBytes = 64 << 20

// Reserve is the path of a file that only takes up space, which flightd frees for itself when the disk is full.
// The empty path means no reserve. Calls on one reserve must not overlap.
type Reserve string

func (r Reserve) size() int64 {
	if info, err := os.Stat(string(r)); err == nil {
		return info.Size()
	}
	return 0
}

// Release shrinks the reserve until dir has this many bytes free.
func (r Reserve) Release(dir string, bytes int64) error {
	free, err := Free(dir)
	if err != nil || free >= bytes {
		return err
	}
	const slack = 64 << 10 // A file system frees whole blocks.
	held := r.size()
	if free+held < bytes {
		return fault.Exhausted("the disk is full, and flightd's reserve is used up; free %s to go on", size(bytes-free))
	}
	return os.Truncate(string(r), max(0, free+held-bytes-slack))
}

// Refill grows the reserve towards ReserveBytes, but leaves this many bytes free in dir.
func (r Reserve) Refill(dir string, leave int64) error {
	held := r.size()
	if r == "" || held >= ReserveBytes {
		return nil
	}
	free, err := Free(dir)
	more := min(ReserveBytes-held, free-leave)
	if err != nil || more <= 0 {
		return err
	}
	file, err := os.OpenFile(string(r), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err = allocate(file, held+more); errors.Is(err, errors.ErrUnsupported) {
		_, err = io.CopyN(file, rand.Reader, held+more-r.size()) // Zeros might be compressed.
	}
	return errors.Join(err, file.Close())
}
