package rewrite

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpilledPartsLieInLongStretches(t *testing.T) {
	const parts, rounds, pieceBytes = 20, 100, 4 << 10
	var room atomic.Int64
	room.Store(parts * 10 * pieceBytes)
	p := &pile{scratch: scratch{dir: t.TempDir()}, room: &room, parts: make([]part, parts)}
	defer p.scratch.close()
	content := func(round, part int) []byte { return bytes.Repeat([]byte{byte(round), byte(part)}, pieceBytes/2) }
	for next := range rounds {
		round := next
		if next%10 < 2 { // Workers finish out of order.
			round ^= 1
		}
		for part := range parts {
			p.add(part, piece{firstID: uint64(round), rows: 1, held: content(round, part)})
		}
		require.NoError(t, p.makeRoom())
		require.GreaterOrEqual(t, room.Load(), int64(0))
	}
	for part := range parts {
		pieces := p.take(part)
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
