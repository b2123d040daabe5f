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

// Reserve is the name of a file that only takes up space, so that no other program can.
// The empty name holds none. Calls on one reserve must not overlap.
type Reserve string

func (r Reserve) held() int64 {
	if info, err := os.Stat(string(r)); err == nil {
		return info.Size()
	}
	return 0
}

// Yield gives up as much as it takes for bytes to be free in dir.
func (r Reserve) Yield(dir string, bytes int64) error {
	free, err := Free(dir)
	if err != nil || free >= bytes {
		return err
	}
	const slack = 64 << 10 // A file system frees whole blocks.
	held := r.held()
	if free+held < bytes {
		return fault.Exhausted("the disk is full, and flightd's reserve is used up; free %s to go on", size(bytes-free))
	}
	return os.Truncate(string(r), max(0, free+held-bytes-slack))
}

// Refill grows the reserve as far as it can while it leaves some bytes free in dir.
func (r Reserve) Refill(dir string, leave int64) error {
	held := r.held()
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
		_, err = io.CopyN(file, rand.Reader, held+more-r.held()) // Zeros might be compressed.
	}
	return errors.Join(err, file.Close())
}
