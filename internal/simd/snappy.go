package simd

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/s2"
)

// ErrSnappy says that a block is not Snappy.
var ErrSnappy = errors.New("invalid Snappy block")

// Snappy decompresses a block, as far as its bytes are needed. Its portable twin is s2.Decode.
//
// Text compresses to short literals and copies in no predictable order. The assembly does not branch on which comes
// next, and moves a whole vector for either.
type Snappy struct {
	dst, block []byte
	// written and read are how far it has got in dst and block.
	written, read int
}

// NewSnappy starts to decompress a block into dst, which has its s2.DecodedLen.
func NewSnappy(dst, block []byte) Snappy {
	_, header := binary.Uvarint(block)
	return Snappy{dst: dst, block: block, read: max(header, 0)}
}

// snappyMargin is the room that the assembly needs after the start of an element, in the block and in dst.
const snappyMargin = 72

// Len returns the size of dst.
func (s *Snappy) Len() int { return len(s.dst) }

// Until makes the first n bytes of dst valid, or all if it has fewer.
func (s *Snappy) Until(n int) (err error) {
	n = min(n, len(s.dst))
	if !hasAVX2 && s.written < n {
		_, err = s2.Decode(s.dst, s.block)
		s.written = len(s.dst)
	}
	for hasAVX2 && s.written < n && err == nil {
		s.written, s.read = snappyAVX2(s.dst, s.block, s.written, s.read, min(n, len(s.dst)-snappyMargin), len(s.block)-snappyMargin)
		if s.written < n {
			err = s.element()
		}
	}
	return err
}

// element decodes one element of any kind.
func (s *Snappy) element() error {
	var head [5]byte
	copy(head[:], s.block[s.read:])
	tag, next := int(head[0]), int(binary.LittleEndian.Uint32(head[1:]))
	length, offset, size := tag>>2+1, next, 5
	switch tag & 3 {
	case 0:
		if size = 1 + max(length-60, 0); size > 1 {
			length = next&(1<<(8*(size-1))-1) + 1
		}
		size += length
	case 1:
		length, offset, size = tag>>2&7+4, tag>>5<<8|next&0xFF, 2
	case 2:
		offset, size = next&0xFFFF, 3
	}
	if size > len(s.block)-s.read || length > len(s.dst)-s.written || tag&3 != 0 && (offset == 0 || offset > s.written) {
		return ErrSnappy
	}
	end := s.written + length
	if s.read += size; tag&3 == 0 {
		s.written += copy(s.dst[s.written:end], s.block[s.read-length:])
	}
	// A copy that overlaps its own output repeats it.
	for from := s.written - offset; s.written < end; {
		s.written += copy(s.dst[s.written:end], s.dst[from:s.written])
	}
	return nil
}

// snappyTags describes the element that starts with each byte.
var snappyTags = func() (tags [256]struct{ length, offsetMask, offsetHigh, _ uint32 }) { //nolint:unused // The assembly reads it.
	for tag := range uint32(256) {
		switch t := &tags[tag]; {
		case tag&3 == 0 && tag>>2 < 60:
			t.length = tag>>2 + 1
			t.offsetHigh = t.length // It passes the assembly's test of overlap.
		case tag&3 == 1:
			t.length, t.offsetMask, t.offsetHigh = tag>>2&7+4, 0xFF, tag>>5<<8
		case tag&3 == 2:
			t.length, t.offsetMask = tag>>2+1, 0xFFFF
		default:
			t.length = 1 // With an offset of 0, it fails that test.
		}
	}
	return tags
}()

// snappyAVX2 decodes elements while written and read are below their ends. It stops before a long literal, a copy that
// overlaps its output or has a four-byte offset, and an invalid one.
//
//go:noescape
func snappyAVX2(dst, block []byte, written, read, writtenEnd, readEnd int) (newWritten, newRead int)
