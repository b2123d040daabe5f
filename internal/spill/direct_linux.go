package spill

import (
	"os"

	"golang.org/x/sys/unix"
)

// bypassCache reports whether it turned the page cache off for a file. Reads and writes must then
// be of whole blocks, in memory as on disk.
func bypassCache(file *os.File) bool {
	var s unix.Statx_t
	if unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_DIOALIGN, &s) != nil ||
		s.Dio_offset_align == 0 || max(s.Dio_offset_align, s.Dio_mem_align) > blockBytes {
		return false
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT)
	return err == nil
}
