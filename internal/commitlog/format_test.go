package commitlog

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var before = Position{Log: "log", Slot: 6, Epoch: 1, Term: "old", Fences: []uint64{2}}

func samples(t testing.TB) (files [][]byte) {
	commit, takeOver := before, Position{Log: "log", Slot: 7, Epoch: 2, Term: "new", Primary: Server{ID: "b"}, Fences: []uint64{2, 7}}
	commit.Slot++
	for _, e := range []Entry{{commit, []byte("changes")}, {takeOver, []byte{}}} {
		content, err := encodeEntry(before, e)
		require.NoError(t, err)
		decoded, err := decodeEntry(before, content)
		require.NoError(t, err)
		require.Equal(t, e, decoded)
		files = append(files, content)
	}
	return files
}

func TestEveryFlipAndCutOfAnEntryIsRefused(t *testing.T) {
	for _, content := range samples(t) {
		for at := range content {
			flipped := slices.Clone(content)
			flipped[at] ^= 1 << (at % 8)
			for _, damaged := range [][]byte{flipped, content[:at]} {
				_, err := decodeEntry(before, damaged)
				require.Error(t, err, "byte %d", at)
			}
		}
	}
}

// FuzzEntry gives its input a right checksum, so that it reaches the header's decoder.
func FuzzEntry(f *testing.F) {
	for _, content := range samples(f) {
		f.Add(content[:len(content)-checksumBytes])
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		e, err := decodeEntry(before, binary.BigEndian.AppendUint32(slices.Clip(content), crc32.Checksum(content, castagnoli)))
		if err != nil {
			return
		}
		require.Equal(t, before.Slot+1, e.Slot)
		again, err := encodeEntry(before, e)
		require.NoError(t, err)
		decoded, err := decodeEntry(before, again)
		require.NoError(t, err)
		require.Equal(t, e.Body, decoded.Body)
		require.Equal(t, e.Primary, decoded.Primary)
	})
}
