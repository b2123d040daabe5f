package datafile

import (
	"bufio"
	"hash/crc32"
	"io"
)

// sinkBytes lets a usual row group reach the store in one write. A larger page passes without a copy.
const sinkBytes = 512 << 10

// sink sends a row group's bytes to the file. It keeps their count and checksum for the index.
type sink struct {
	out *bufio.Writer
	// offset is the place in the file of the next Write.
	offset int64
	// checksum covers what was written since it was set to 0.
	checksum uint32
}

// start directs the sink to a file that has this many bytes.
func (s *sink) start(file io.Writer, offset int64) {
	if s.out == nil {
		s.out = bufio.NewWriterSize(nil, sinkBytes)
	}
	s.out.Reset(file)
	s.offset = offset
}

// Write never fails, because arrow-go would panic or hide the cause. The error comes from end.
func (s *sink) Write(p []byte) (int, error) {
	s.offset, s.checksum = s.offset+int64(len(p)), crc32.Update(s.checksum, castagnoli, p)
	_, _ = s.out.Write(p)
	return len(p), nil
}

func (s *sink) Tell() int64 { return s.offset }

// end flushes the sink, and lets go of the file.
func (s *sink) end() error {
	defer s.out.Reset(nil)
	return s.out.Flush()
}
