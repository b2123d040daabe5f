package rewrite

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/vec"
)

func TestDirectScratchReadsBackAnyRange(t *testing.T) {
	s := &scratch{dir: t.TempDir(), direct: true}
	defer s.close()
	source := rand.NewChaCha8([32]byte{})
	written := map[extent][]byte{}
	for _, size := range slices.Repeat([]int{1, blockBytes, 3, blockBytes - 1, 5*blockBytes + 1}, 4) {
		data := make([]byte, size)
		_, _ = source.Read(data)
		at, err := s.put(data)
		require.NoError(t, err)
		written[at] = data
		written[extent{at.file, at.offset + at.length/2, at.length - at.length/2}] = data[size/2:]
	}
	var arena vec.Arena
	for at, want := range written {
		got, err := at.read(&arena)
		require.NoError(t, err)
		require.Equal(t, want, got)
		arena.Reset()
	}
}

func TestSpilledPartsLieInLongStretches(t *testing.T) {
	const parts, rounds, pieceBytes = 20, 100, 4 << 10
	var room atomic.Int64
	room.Store(parts * 10 * pieceBytes)
	p := newSpiller(t.TempDir(), &room, make([]int, parts))
	defer p.scratch.close()
	content := func(round, part int) []byte { return bytes.Repeat([]byte{byte(round), byte(part)}, pieceBytes/2) }
	for next := range rounds {
		round := next
		if next%10 < 2 { // Workers finish out of order.
			round ^= 1
		}
		for part := range parts {
			p.add(part, piece{firstID: uint64(round), rows: 1, buffered: content(round, part)})
		}
		require.NoError(t, p.makeRoom())
		require.GreaterOrEqual(t, room.Load(), int64(0))
	}
	for part := range parts {
		pieces := p.parts[part].take()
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
	const pieces, pieceBytes = 8, maxSpillBytes / 2
	p := newSpiller("", new(atomic.Int64), []int{1})
	buffered := make([]byte, pieceBytes)
	for range pieces {
		p.add(0, piece{buffered: buffered})
	}
	for left := pieces - 2; left >= 0; left -= 2 {
		require.Len(t, p.takeFullest()[0].pieces, 2)
		require.Len(t, p.parts[0].buffered, left)
		require.EqualValues(t, -left*pieceBytes, p.room.Load())
	}
	require.Empty(t, p.takeFullest())
}

func TestLongRowsAreSplitManyWaysAtOnce(t *testing.T) {
	images := source{rows: 1000, bytes: 1000 << 20}
	require.Greater(t, images.fanOut(cachedPartBytes, 10), int64(100))
}

func TestAPartIsReadAgainInBatchesNoLargerThanBefore(t *testing.T) {
	const batchBytes = 1 << 20
	c := &clustering{job: &job{budget: &budget{partBytes: 2 * batchBytes, batchBytes: batchBytes}, workspaces: make(chan *workspace, 1)}}
	c.workspaces <- new(workspace)
	var loads []load
	for l := range c.sourceOf(slices.Repeat([]piece{{rows: 1, bytes: batchBytes * 3 / 4}}, 6)).whole {
		l.get = func(context.Context, *vec.Arena) (vec.Batch, error) { return vec.Batch{Rows: int(l.rows)}, nil }
		loads = append(loads, l)
	}
	require.Len(t, loads, 6)
	var sizes []int
	require.NoError(t, c.readBatches(t.Context(), 1, slices.Values(loads), func(_ *workspace, batches []vec.Batch) error {
		sizes = append(sizes, len(batches))
		return nil
	}))
	require.Equal(t, []int{1, 1, 1, 1, 1, 1}, sizes)
}
