package manifest

import (
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// FuzzRecord requires that any bytes are read or refused as any kind of record, even under a
// checksum that fits them.
func FuzzRecord(f *testing.F) {
	deleted := roaring.BitmapOf(1, 2, 50)
	for _, value := range []any{
		Identity{Name: "name", IDLimit: 1025},
		head{Table: 1, Name: "t", Version: 3, Horizon: 1, Changed: CommitRef{2, snapshot.Append}},
		Summary{CommitRef: CommitRef{2, snapshot.Delete}, UnixMicros: 1, Note: "note", RowsRemoved: 3},
		Receipt{Digest: []byte{1}, Outcome: []byte("{}")},
		checkpoint{definition, []*snapshot.File{file(2).Without(deleted)}, []ObsoleteFile{{1, 10, 2}}},
		pack(definition, []snapshot.Edit{{Definition: definition}}),
		[]snapshot.Edit{
			{Definition: definition}, adding(file(1), file(2)),
			{Operation: snapshot.Delete, Remove: []snapshot.FileID{1}, Delete: map[snapshot.FileID]*roaring.Bitmap{2: deleted}},
		},
	} {
		record, err := encode(value)
		require.NoError(f, err)
		f.Add(record[headerBytes:])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		record := binary.BigEndian.AppendUint64([]byte{formatVersion}, uint64(headerBytes+len(body)))
		record = append(binary.BigEndian.AppendUint32(record, crc32.Checksum(body, castagnoli)), body...)
		for _, value := range []any{new(Identity), new(head), new(Summary), new(Receipt), new(checkpoint), new([]storedEdit)} {
			if err := decode(record, value); err != nil {
				require.ErrorIs(t, err, fault.ErrCorrupt)
			}
		}
		record[len(record)-1] ^= 1
		require.ErrorIs(t, decode(record, new(head)), fault.ErrCorrupt)
	})
}
