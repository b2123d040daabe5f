package index

import (
	"bytes"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/bits-and-blooms/bitset"
	"github.com/stretchr/testify/require"

	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/store"
)

const benchGroupRows = 8192

// A mechanism returns how many row groups it leaves for some keys, and how many separate places it read.
type mechanism func(keys []int64) (groups, reads int)

// bloomFilters has Parquet's split-block filter for each row group, at 2 bytes a row. They are all in memory.
func bloomFilters(groups int) (mechanism, int64) {
	const blocks = benchGroupRows * 2 / 32
	filters := make([][blocks][8]uint32, groups)
	bitsOf := func(n int64) (block uint64, mask [8]uint32) {
		h := predicate.Mix(predicate.Mix(uint64(n)) + 1)
		block, _ = bits.Mul64(h, blocks)
		for i := range mask {
			mask[i] = 1 << (h >> (5 * i) & 31)
		}
		return block, mask
	}
	for n := range int64(groups * benchGroupRows) {
		block, mask := bitsOf(n)
		for i, bit := range mask {
			filters[n/benchGroupRows][block][i] |= bit
		}
	}
	return func(keys []int64) (left, reads int) {
		passes := make([]bool, groups)
		for _, n := range keys {
			block, mask := bitsOf(n)
			for g := range filters {
				var missing uint32
				for i, bit := range mask {
					missing |= bit &^ filters[g][block][i]
				}
				if missing == 0 && !passes[g] {
					passes[g], left = true, left+1
				}
			}
		}
		return left, groups
	}, int64(groups) * blocks * 32
}

// indexFiles has the row groups in so many index files on a disk.
func indexFiles(b *testing.B, groups, files int) (_ mechanism, size int64) {
	r, each := Reader{Store: store.NewDisk(b.TempDir())}, groups/files
	var all []*snapshot.Index
	for file := range files {
		var out bytes.Buffer
		x := build(b, &out, snapshot.FileID(file), each, func(g int) []int64 { return counting(benchGroupRows)(file*each + g) })
		require.NoError(b, store.Put(b.Context(), r.Store, x.Path(), out.Bytes()))
		all, size = append(all, x), size+x.Bytes
	}
	return func(numbers []int64) (left, reads int) {
		keys := keysOf(numbers...)
		for _, x := range all {
			found := bitset.New(uint(x.Groups))
			for _, some := range r.Split(x, keys) {
				groups, err := r.Find(b.Context(), x, some)
				if reads++; err != nil {
					b.Fatal(err)
				}
				found.InPlaceUnion(groups)
			}
			left += int(found.Count())
		}
		return left, reads
	}, size
}

// BenchmarkMechanisms compares three ways to index 10M unique integers, in 100 data files.
func BenchmarkMechanisms(b *testing.B) {
	const groups = 1200
	for _, m := range []struct {
		name string
		make func() (mechanism, int64)
	}{
		{"bloom-for-each-group", func() (mechanism, int64) { return bloomFilters(groups) }},
		{"map-for-each-file", func() (mechanism, int64) { return indexFiles(b, groups, 100) }},
		{"one-map", func() (mechanism, int64) { return indexFiles(b, groups, 1) }},
	} {
		look, size := m.make()
		for _, count := range []int{1, 100, 1000} {
			b.Run(fmt.Sprintf("%s/keys=%d", m.name, count), func(b *testing.B) {
				rng, keys, left, reads := rand.New(rand.NewPCG(1, 0)), make([]int64, count), 0, 0
				for b.Loop() {
					for i := range keys {
						keys[i] = rng.Int64N(groups * benchGroupRows)
					}
					l, r := look(keys)
					left, reads = left+l, reads+r
				}
				b.ReportMetric(float64(left)/float64(b.N), "groups-left")
				b.ReportMetric(float64(reads)/float64(b.N), "reads")
				b.ReportMetric(float64(size)/(groups*benchGroupRows), "bytes/row")
			})
		}
	}
}
