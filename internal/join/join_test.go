package join_test

import (
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/join"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// side returns rows of a key and a number. A key of 0 is null.
func side(keys []int64) join.Source {
	built, numbers := value.NewBuilder(arrow.PrimitiveTypes.Int64, len(keys)), make([]int64, len(keys))
	for row, key := range keys {
		if numbers[row] = int64(row); key == 0 {
			built.Set(row, value.Value{})
		} else {
			built.Set(row, value.Int(key))
		}
	}
	b := vec.Batch{Rows: len(keys), Columns: []arrow.Array{built.Array(), vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, numbers)}}
	return join.Source{Rows: int64(b.Rows), Bytes: b.Bytes(), Each: func(yield func(vec.Batch) error) error {
		for piece := range b.Split(50, 1<<20) {
			if err := yield(piece); err != nil {
				return err
			}
		}
		return nil
	}}
}

func number(b vec.Batch, row int32) int { return int(vec.Values[int64](b.Columns[1].Data())[row]) }

// Most of the source has one key, or a null, so hashing alone could not divide it.
func TestAJoinInAnyMemoryPairsRowsWithTheLastOfTheirKey(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	source, target := make([]int64, 6000), make([]int64, 3000)
	for row := range source {
		source[row] = []int64{0, 7, rng.Int64N(2000)}[rng.IntN(3)]
	}
	for row := range target {
		target[row] = rng.Int64N(3000)
	}
	target[0] = 0
	for _, nullsMatch := range []bool{false, true} {
		last, wantPairs, wantUnmatched := map[int64]int{}, map[int]int{}, map[int]bool{}
		for row, key := range source {
			if key != 0 || nullsMatch {
				last[key] = row
			} else {
				wantUnmatched[row] = true
			}
		}
		for _, row := range last {
			wantUnmatched[row] = true
		}
		for row, key := range target {
			if wantPairs[row] = join.None; key != 0 || nullsMatch {
				if match, found := last[key]; found {
					wantPairs[row] = match
					delete(wantUnmatched, match)
				}
			}
		}
		for _, memory := range []int64{1 << 30, 64 << 10, 4 << 10} {
			j := join.Join{
				Keys: []predicate.Key{{NullsMatch: nullsMatch}}, BlockBytes: memory, Dir: t.TempDir(),
				Repeated: func(vec.Batch, int, int) (bool, error) { return true, nil },
			}
			pairs, unmatched := map[int]int{}, map[int]bool{}
			require.NoError(t, j.Run(t.Context(), side(source), side(target).Each, func(index *join.Index, rows join.Rows) error {
				require.LessOrEqual(t, index.Source.Bytes(), memory)
				err := rows(func(b vec.Batch) error {
					for row, found := range index.Find(b) {
						if pairs[number(b, int32(row))] = join.None; found != join.None {
							index.Match(found)
							pairs[number(b, int32(row))] = number(index.Source, found)
						}
					}
					return nil
				})
				for _, row := range index.Unmatched() {
					unmatched[number(index.Source, row)] = true
				}
				return err
			}))
			require.Equal(t, wantPairs, pairs)
			require.Equal(t, wantUnmatched, unmatched)
		}
	}
}
