package output

import (
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// maxVector is the most pieces that writev takes.
const maxVector = 1024

// vectorWriter returns a function that writes many pieces, to a file in few system calls. It may change their list.
func vectorWriter(out io.Writer) func(pieces net.Buffers) error {
	file, isFile := out.(*os.File)
	if isFile {
		growPipe(file)
	}
	return func(pieces net.Buffers) error {
		for isFile && len(pieces) > 0 {
			n, err := unix.Writev(int(file.Fd()), pieces[:min(len(pieces), maxVector)])
			if err != nil {
				break // Package os then waits for a full pipe, raises SIGPIPE, or words the error.
			}
			for ; len(pieces) > 0 && n >= len(pieces[0]); pieces = pieces[1:] {
				n -= len(pieces[0])
			}
			if n > 0 {
				pieces[0] = pieces[0][n:]
			}
		}
		_, err := pieces.WriteTo(out)
		return err
	}
}
