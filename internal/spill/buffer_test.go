package spill

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/vec"
)

func TestDirectFilesReadBackAnyRange(t *testing.T) {
	s := &Files{Dir: t.TempDir(), Direct: true}
	defer s.Close()
	source := rand.NewChaCha8([32]byte{})
	written := map[Extent][]byte{}
	for _, size := range slices.Repeat([]int{1, blockBytes, 3, blockBytes - 1, 5*blockBytes + 1}, 4) {
		data := make([]byte, size)
		_, _ = source.Read(data)
		at, err := s.Put(data)
		require.NoError(t, err)
		written[at] = data
		written[Extent{at.file, at.offset + at.length/2, at.length - at.length/2}] = data[size/2:]
	}
	var arena vec.Arena
	for at, want := range written {
		got, err := at.Read(&arena)
		require.NoError(t, err)
		require.Equal(t, want, got)
		arena.Reset()
	}
}

func TestSpilledPartsLieInLongRanges(t *testing.T) {
	const parts, rounds, pieceBytes = 20, 100, 4 << 10
	var room atomic.Int64
	room.Store(parts * 10 * pieceBytes)
	p := NewBuffer(t.TempDir(), &room, parts)
	defer p.Close()
	content := func(round, part int) []byte { return bytes.Repeat([]byte{byte(round), byte(part)}, pieceBytes/2) }
	for next := range rounds {
		round := next
		if next%10 < 2 { // Workers finish out of order.
			round ^= 1
		}
		for part := range parts {
			p.Add(part, Piece{FirstID: uint64(round), Rows: 1, buffered: content(round, part)})
		}
		require.NoError(t, p.MakeRoom())
		require.GreaterOrEqual(t, room.Load(), int64(0))
	}
	for part := range parts {
		pieces := p.Parts[part].Take()
		runs, err := fetch(nil, pieces)
		require.NoError(t, err)
		require.Len(t, runs, rounds)
		jumps := 0
		for round, r := range runs {
			require.Equal(t, content(round, part), r.rest)
			if at := pieces[round].spilled; round > 0 && at.file != nil && at.offset != pieces[round-1].spilled.offset+pieceBytes {
				jumps++
			}
		}
		require.Less(t, jumps, rounds/5)
	}
}

func TestALargePartIsSpilledBitByBit(t *testing.T) {
	const pieces, pieceBytes = 8, maxPartWriteBytes / 2
	p := NewBuffer("", new(atomic.Int64), 1)
	buffered := make([]byte, pieceBytes)
	for range pieces {
		p.Add(0, Piece{buffered: buffered})
	}
	for left := pieces - 2; left >= 0; left -= 2 {
		require.Len(t, p.takeFullest()[0].pieces, 2)
		require.Len(t, p.Parts[0].buffered, left)
		require.EqualValues(t, -left*pieceBytes, p.room.Load())
	}
	require.Empty(t, p.takeFullest())
}
