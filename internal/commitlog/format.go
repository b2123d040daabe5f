package commitlog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/fxamacker/cbor/v2"

	"flightd/internal/fault"
)

// An entry or a checkpoint is the magic, the format version (one byte), a header in CBOR, the body, and the CRC-32C
// of all that (four bytes).
const (
	magic         = "flightd"
	formatVersion = 3
	checksumBytes = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type header struct {
	// Position has its Fences only in a checkpoint and in the first entry of an epoch.
	Position Position `cbor:"1,keyasint"`
	// Follows is the term of the entry before.
	Follows string `cbor:"2,keyasint,omitempty"`
}

func writeFile(w io.Writer, h header, body func(io.Writer) error) error {
	start, err := cbor.Marshal(h)
	if err != nil {
		return err
	}
	sum := crc32.New(castagnoli)
	summed := io.MultiWriter(w, sum)
	if _, err := summed.Write(append(append([]byte(magic), formatVersion), start...)); err != nil {
		return err
	}
	if err := body(summed); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

// readFile verifies all of a file, and returns its header and its body.
func readFile(r io.ReaderAt, size int64) (h header, body *io.SectionReader, err error) {
	const headerAt = int64(len(magic) + 1)
	start, stored, end := make([]byte, headerAt), make([]byte, checksumBytes), size-checksumBytes
	if end < headerAt {
		return h, nil, fault.Corrupt("it is cut short")
	}
	sum := crc32.New(castagnoli)
	if _, err := io.CopyBuffer(sum, io.NewSectionReader(r, 0, end), make([]byte, min(end, 1<<20))); err != nil {
		return h, nil, err
	} else if _, err := r.ReadAt(start, 0); err != nil {
		return h, nil, err
	} else if _, err := r.ReadAt(stored, end); err != nil {
		return h, nil, err
	}
	if !bytes.HasPrefix(start, []byte(magic)) || binary.BigEndian.Uint32(stored) != sum.Sum32() {
		return h, nil, fault.Corrupt("it is damaged: its checksum is wrong")
	} else if format := start[len(magic)]; format > formatVersion {
		return h, nil, fmt.Errorf("it has format %d, and this flightd reads formats up to %d: upgrade flightd", format, formatVersion)
	}
	decoder := cbor.NewDecoder(io.NewSectionReader(r, headerAt, end-headerAt))
	if err := decoder.Decode(&h); err != nil {
		return h, nil, fault.Corrupt("it is damaged: %w", err)
	}
	bodyAt := headerAt + int64(decoder.NumBytesRead())
	return h, io.NewSectionReader(r, bodyAt, end-bodyAt), nil
}

// encodeEntry returns the file of an entry that follows a position.
func encodeEntry(before Position, e Entry) ([]byte, error) {
	h := header{e.Position, before.Term}
	if e.Term == before.Term {
		h.Position.Fences = nil
	}
	var content bytes.Buffer
	err := writeFile(&content, h, func(w io.Writer) error {
		_, err := w.Write(e.Body)
		return err
	})
	return content.Bytes(), err
}

// decodeEntry reverses encodeEntry. It fails unless the entry follows the position.
func decodeEntry(before Position, content []byte) (Entry, error) {
	h, body, err := readFile(bytes.NewReader(content), int64(len(content)))
	switch {
	case err != nil:
		return Entry{}, err
	case h.Position.Log != before.Log || h.Position.Slot != before.Slot+1 || h.Follows != before.Term:
		return Entry{}, fault.Corrupt("it does not follow entry %d of this log", before.Slot)
	case h.Position.Term == before.Term:
		h.Position.Fences = before.Fences
	}
	_, at, size := body.Outer()
	return Entry{h.Position, content[at : at+size]}, nil
}
