package index

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// oneFile is a store that has the same content under every name, and counts its reads.
type oneFile struct {
	store.Store
	content []byte
	remote  bool
	reads   int
}

func (s *oneFile) Remote() bool { return s.remote }

func (s *oneFile) ReadAt(_ context.Context, _ string, p []byte, offset int64) error {
	s.reads++
	_, err := bytes.NewReader(s.content).ReadAt(p, offset)
	return err
}

// build writes the index of so many row groups.
func build(t testing.TB, out io.Writer, id snapshot.FileID, groups int, group func(int) []int64) *snapshot.Index {
	x, b := &snapshot.Index{ID: id, Groups: groups}, NewBuilder(t.TempDir())
	defer b.Close()
	for g := range groups {
		require.NoError(t, b.Add(vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, group(g))))
	}
	require.NoError(t, b.Write(out, x))
	return x
}

func inMemory(t testing.TB, groups int, group func(int) []int64) (*oneFile, *snapshot.Index) {
	var out bytes.Buffer
	x := build(t, &out, 1, groups, group)
	require.EqualValues(t, out.Len(), x.Bytes)
	return &oneFile{content: out.Bytes()}, x
}

func keysOf(numbers ...int64) Keys {
	values := make([]value.Value, len(numbers))
	for i, n := range numbers {
		values[i] = value.Int(n)
	}
	return NewKeys(values)
}

func find(t *testing.T, st store.Store, x *snapshot.Index, numbers ...int64) (groups []int) {
	r := Reader{Store: st}
	for _, keys := range r.Split(x, keysOf(numbers...)) {
		found, err := r.Find(t.Context(), x, keys)
		require.NoError(t, err)
		for g := range found.EachSet() {
			groups = append(groups, int(g))
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func counting(rows int) func(int) []int64 {
	return func(group int) []int64 {
		numbers := make([]int64, rows)
		for i := range numbers {
			numbers[i] = int64(group*rows + i)
		}
		return numbers
	}
}

func TestFindsEveryGroupOfSkewedValues(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for _, groups := range []int{1, 9, 400, 3000} {
		// The most frequent values are in every row group, so their entries overflow several pages.
		zipf, model := rand.NewZipf(rng, 1.2, 1, 2000), map[int64][]int{}
		st, x := inMemory(t, groups, func(g int) []int64 {
			numbers := make([]int64, 1+rng.IntN(40))
			for i := range numbers {
				numbers[i] = int64(zipf.Uint64())
				model[numbers[i]] = slices.Compact(append(model[numbers[i]], g))
			}
			return numbers
		})
		for n := range int64(2001) {
			st.remote = n%10 == 0
			require.Equal(t, model[n], find(t, st, x, n), "value %d of %d groups", n, groups)
		}
		both := slices.Concat(model[30], model[31], model[900])
		slices.Sort(both)
		require.Equal(t, slices.Compact(both), find(t, st, x, 900, 30, 31, -5))
	}
}

func TestUniqueValuesTakeOneReadAndUnderSixBytes(t *testing.T) {
	const groups, rows = 135, 8192 // More than a builder keeps in memory.
	st, x := inMemory(t, groups, counting(rows))
	require.Less(t, x.Bytes, int64(6*groups*rows))
	lookups := 0
	for n := int64(0); n < groups*rows; n, lookups = n+997, lookups+1 {
		require.Equal(t, []int{int(n / rows)}, find(t, st, x, n))
	}
	require.InDelta(t, lookups, st.reads, 0.01*float64(lookups))
	require.NoError(t, Verify(t.Context(), st, x))
}

func TestMoreGroupsThanAnEntryCanNumber(t *testing.T) {
	st, x := inMemory(t, 1<<groupBits+10, counting(1))
	require.Equal(t, []int{3, 1<<groupBits + 3}, find(t, st, x, 1<<groupBits+3))
	require.Equal(t, []int{10}, find(t, st, x, 10))
}

func TestDamageIsAnErrorAndNeverAnAnswer(t *testing.T) {
	st, x := inMemory(t, 2, counting(500))
	all, intact := keysOf(counting(1000)(0)...), st.content
	requireDamaged := func() {
		_, err := Reader{Store: st}.Find(t.Context(), x, all)
		require.ErrorIs(t, err, fault.ErrCorrupt)
		require.ErrorIs(t, Verify(t.Context(), st, x), fault.ErrCorrupt)
	}
	for at := 0; at < len(intact); at += 1 + at/20 {
		st.content = slices.Clone(intact)
		st.content[at] ^= 0x10
		requireDamaged()
	}
	st.content = intact[:len(intact)-1]
	requireDamaged()
	st.content = slices.Concat(intact[pageBytes(x):], intact[:pageBytes(x)])
	requireDamaged()
	st.content, x.Salt = intact, x.Salt+1
	_, err := Reader{Store: st}.Find(t.Context(), x, all)
	require.ErrorIs(t, err, fault.ErrCorrupt, "the pages of another file")
}

// FuzzIndex writes over a part of an index file, and makes the checksums right again, so that the change reaches
// the look-up. A file that Verify accepts must answer every look-up, with row groups that it has.
func FuzzIndex(f *testing.F) {
	st, x := inMemory(f, 3, counting(500))
	size, keys := pageBytes(x), keysOf(counting(50)(0)...)
	f.Add(uint16(headerBytes), []byte{0xff, 0xff}, false)
	f.Add(uint16(countAt), []byte{0xff, 0xff}, false)
	f.Add(uint16(len(st.content)-size+nextAt), []byte{0, 0, 0, 0}, true)
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, remote bool) {
		changed := &oneFile{content: slices.Clone(st.content), remote: remote}
		copy(changed.content[int(at)%len(st.content):], patch)
		for number := range len(st.content) / size {
			p := page(changed.content[number*size:][:size])
			p.seal(x, number, p.count(), p.nextBucket())
		}
		found, err := Reader{Store: changed}.Find(t.Context(), x, keys)
		if err != nil {
			require.ErrorIs(t, err, fault.ErrCorrupt)
			require.ErrorIs(t, Verify(t.Context(), changed, x), fault.ErrCorrupt)
			return
		}
		require.EqualValues(t, x.Groups, found.Len())
	})
}

// Index files are stored, so the hash of a value must never change.
func TestHashesAreStable(t *testing.T) {
	var scratch []byte
	require.Equal(t, []entry{0xe934a84adb050000, 0xdcc5d788c5d00000, 0xcd79d3560d350000, 0x95908b16c5ab0000}, []entry{
		hash(value.Value{}, &scratch), hash(value.Int(7), &scratch), hash(value.Text("seven"), &scratch), hash(value.Float(0.7), &scratch),
	})
}
