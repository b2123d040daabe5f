package output

import (
	"os"

	"golang.org/x/sys/unix"
)

// pipeBytes is the most that Linux allows by default. A pipe of the usual 64 KiB makes its two ends take turns.
const pipeBytes = 1 << 20

// growPipe enlarges a file's buffer, if it is a pipe and the system allows it.
func growPipe(file *os.File) {
	if size, err := unix.FcntlInt(file.Fd(), unix.F_GETPIPE_SZ, 0); err == nil && size < pipeBytes {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETPIPE_SZ, pipeBytes)
	}
}
