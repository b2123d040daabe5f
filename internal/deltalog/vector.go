package deltalog

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"flightd/internal/snapshot"
)

const (
	// maxInlineBytes is the largest deletion vector that goes in the log itself.
	maxInlineBytes = 1 << 10
	vectorMagic    = 1681511377
	// A vector file's id is a digest of its content, and then random bytes, so no name is used twice.
	digestBytes = 12
)

// vector says where a file's deleted rows are listed.
type vector struct {
	Storage string `json:"storageType"`
	Place   string `json:"pathOrInlineDv"`
	// Offset is 0 for an inline vector.
	Offset      int32 `json:"offset,omitempty"`
	Size        int32 `json:"sizeInBytes"`
	Cardinality int64 `json:"cardinality"`
}

// newVector returns a file's deletion vector, or nil if it has no deleted rows. If the vector is too large for the
// log, content is the file that must be stored for it.
func newVector(file *snapshot.File) (v *vector, content []byte) {
	if file.DeletedRows() == 0 {
		return nil, nil
	}
	rows := file.Deleted.Clone()
	rows.RunOptimize()
	data := encodeRows(rows)
	v = &vector{Size: int32(len(data)), Cardinality: file.DeletedRows()}
	if len(data) <= maxInlineBytes {
		v.Storage, v.Place = "i", z85(data)
		return v, nil
	}
	digest := sha256.Sum256(binary.BigEndian.AppendUint64(slices.Clip(data), uint64(file.ID)))
	v.Storage, v.Offset = "u", 1
	v.Place = vectorDir + z85(binary.BigEndian.AppendUint32(digest[:digestBytes], rand.Uint32()))
	content = append(binary.BigEndian.AppendUint32([]byte{1}, uint32(len(data))), data...)
	return v, binary.BigEndian.AppendUint32(content, crc32.ChecksumIEEE(data))
}

// encodeRows writes a 64-bit Roaring bitmap of one bucket, whose key is 0.
func encodeRows(rows *roaring.Bitmap) []byte {
	little := binary.LittleEndian
	out := bytes.NewBuffer(little.AppendUint32(little.AppendUint64(little.AppendUint32(nil, vectorMagic), 1), 0))
	_, _ = rows.WriteTo(out) // A bytes.Buffer cannot fail.
	return out.Bytes()
}

// sameRows is true only for vectors of the same content. Either may be nil.
func (v *vector) sameRows(other *vector) bool {
	if !v.inFile() || !other.inFile() {
		return v == other || v != nil && other != nil && *v == *other
	}
	return strings.HasPrefix(other.Place, v.Place[:len(vectorDir)+digestBytes/4*5])
}

func (v *vector) inFile() bool { return v != nil && v.Storage == "u" }

func (l *Log) vectorPath(v *vector) string {
	id := uuid.UUID(fromZ85(strings.TrimPrefix(v.Place, vectorDir)))
	return l.path(vectorDir, "deletion_vector_"+id.String()+".bin")
}

func (l *Log) writeVector(ctx context.Context, v *vector, content []byte) error {
	return l.write(ctx, l.vectorPath(v), func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

// z85 spells each four bytes as five digits, and pads the last with zeros.
func z85(data []byte) string {
	var text []byte
	for chunk := range slices.Chunk(data, 4) {
		var padded [4]byte
		copy(padded[:], chunk)
		n := binary.BigEndian.Uint32(padded[:])
		for weight := uint32(85 * 85 * 85 * 85); weight > 0; weight /= 85 {
			text = append(text, z85Digits[n/weight%85])
		}
	}
	return string(text)
}

func fromZ85(text string) (data []byte) {
	for chunk := range slices.Chunk([]byte(text), 5) {
		var n uint32
		for _, digit := range chunk {
			n = n*85 + uint32(strings.IndexByte(z85Digits, digit))
		}
		data = binary.BigEndian.AppendUint32(data, n)
	}
	return data
}
