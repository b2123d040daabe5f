package simd

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"
)

// mixedBytes has literals and repeats of up to so many bytes, from near and far.
func mixedBytes(rng *rand.Rand, size, longest int) (data []byte) {
	for len(data) < size {
		offset, literal := 1+rng.IntN(1<<rng.IntN(18)), rng.IntN(2) == 0
		for range 1 + rng.IntN(longest) {
			if literal || offset > len(data) {
				data = append(data, byte(rng.Uint32()))
			} else {
				data = append(data, data[len(data)-offset])
			}
		}
	}
	return data
}

func TestSnappyAgreesWithS2(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 400 {
		data := mixedBytes(rng, 1+rng.IntN(1<<rng.IntN(19)), 1<<rng.IntN(10))
		block, room := s2.EncodeSnappy(nil, data), make([]byte, len(data)+snappyMargin)
		dst := room[:len(data)]
		s := NewSnappy(dst, block)
		for _, n := range []int{rng.IntN(len(data)), rng.IntN(len(data)), len(data)} {
			require.NoError(t, s.Until(n))
			require.True(t, bytes.Equal(data[:n], dst[:n]))
		}

		// A damaged block may give any bytes or an error, but writes nothing outside dst.
		if at := 4 + rng.IntN(len(block)); at < len(block) {
			block[at] = byte(rng.Uint32())
			s = NewSnappy(dst, block)
			_ = s.Until(len(dst))
			s = NewSnappy(dst, s2.EncodeSnappy(nil, data)[:at])
			require.Error(t, s.Until(len(dst)))
		}
		require.Equal(t, make([]byte, snappyMargin), room[len(data):])
	}
}

func BenchmarkSnappy(b *testing.B) {
	rng, words := rand.New(rand.NewPCG(1, 1)), strings.Fields("gift rush fragile return bulk promo store online pickup repeat trial")
	for name, row := range map[string]func() string{
		"words": func() string { return words[rng.IntN(len(words))] + " " },
		"notes": func() string {
			return fmt.Sprint(words[rng.IntN(len(words))], " ", words[rng.IntN(len(words))], " ", rng.IntN(1e9))
		},
		"urls": func() string {
			return fmt.Sprint("https://example.com/shop/catalog/", words[rng.IntN(len(words))], "?id=", rng.IntN(1e5))
		},
		"runs":    func() string { return strings.Repeat(words[rng.IntN(len(words))], rng.IntN(50)) },
		"numbers": func() string { return string([]byte{0, 0, 0, 0, 0, byte(rng.Uint32()), byte(rng.Uint32()), 0x40}) },
	} {
		// With one block, the processor would learn its branches.
		var blocks [16][]byte
		dst := make([]byte, 128<<10)
		for i := range blocks {
			var data []byte
			for len(data) < len(dst) {
				data = append(data, row()...)
			}
			blocks[i] = s2.EncodeSnappy(nil, data[:len(dst)])
		}
		for decoder, decode := range map[string]func([]byte) error{
			"s2":   func(block []byte) error { _, err := s2.Decode(dst, block); return err },
			"simd": func(block []byte) error { s := NewSnappy(dst, block); return s.Until(len(dst)) },
		} {
			b.Run(name+"/"+decoder, func(b *testing.B) {
				b.SetBytes(int64(len(dst)))
				for i := 0; b.Loop(); i++ {
					require.NoError(b, decode(blocks[i%len(blocks)]))
				}
			})
		}
	}
}
