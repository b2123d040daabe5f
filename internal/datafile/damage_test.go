package datafile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
	"flightd/internal/store"
	"flightd/internal/vec"
	"flightd/skip"
)

// everyForm returns a batch with a dictionary, deltas, an embedded file and an exact copy.
func everyForm(t *testing.T) vec.Batch {
	return batchOf(
		fromJSON(t, text, `["a", "a", null, "a", "a"]`),
		fromJSON(t, number.Int64, `[1, 2, 3, 4, 5]`),
		fromJSON(t, arrow.ListOf(number.Int8), `[[1], [], null, [2, null], [3]]`),
		vec.NewFixed(fixed.Date64, nil, []int64{1, 2, 3, 4, 5}))
}

func TestEveryFlippedByteIsFound(t *testing.T) {
	b, st := everyForm(t), &oneFile{}
	f, fields := write(t, st, b), schemaOf(b).Fields()
	intact := open(t, st, f)
	for at := range f.Bytes {
		st.content[at] ^= 1 << (at % 8)
		require.ErrorIs(t, Verify(t.Context(), st, f), fault.ErrCorrupt, "byte %d", at)
		_, err := Open(t.Context(), st, f)
		require.Equal(t, at >= f.Bytes-f.Footer.Bytes, errors.Is(err, fault.ErrCorrupt), "byte %d: %v", at, err)
		for i, c := range intact.index.chunks {
			if at < c.offset || at >= c.end() {
				continue
			}
			_, err := intact.Read(t.Context(), 0, fields, Options{})
			require.ErrorIs(t, err, fault.ErrCorrupt, "byte %d", at)
			require.ErrorContains(t, err, "tables/1/2.parquet is damaged: row group 0")
			other := (i + 1) % 2
			requireEqual(t, b.Columns[other:other+1], read(t, intact, 0, fields[other:other+1]))
		}
		st.content[at] ^= 1 << (at % 8)
	}
}

func TestEveryWrongLengthIsFound(t *testing.T) {
	b, st := everyForm(t), &oneFile{}
	f := write(t, st, b)
	intact, whole := open(t, st, f), st.content
	for size := range f.Bytes {
		st.content = whole[:size]
		require.ErrorIs(t, Verify(t.Context(), st, f), fault.ErrCorrupt)
		if size < intact.index.end() {
			_, err := intact.Read(t.Context(), 0, schemaOf(b).Fields(), Options{})
			require.ErrorIs(t, err, fault.ErrCorrupt)
			require.NotErrorIs(t, err, io.EOF)
		}
	}
	st.content = append(whole, 0)
	assert.ErrorIs(t, Verify(t.Context(), st, f), fault.ErrCorrupt)
}

func TestMissingFileIsCorrupt(t *testing.T) {
	b, st := everyForm(t), store.NewDisk(t.TempDir())
	f := write(t, st, b)
	require.NoError(t, Verify(t.Context(), st, f))
	r := open(t, st, f)
	require.NoError(t, st.Delete(t.Context(), f.Path()))
	_, err := r.Read(t.Context(), 0, schemaOf(b).Fields(), Options{})
	assert.ErrorIs(t, err, fault.ErrCorrupt)
	assert.ErrorContains(t, err, "tables/1/2.parquet is missing, so row group 0")
	assert.ErrorIs(t, Verify(t.Context(), st, f), fault.ErrCorrupt)
}

func TestVerifyRecomputesStatistics(t *testing.T) {
	b, st := everyForm(t), &oneFile{}
	f := write(t, st, b)
	f.Stats = skip.Collect(schemaOf(b).Fields(), b.Take([]int32{0, 1, 2, 3, 3}))
	assert.ErrorIs(t, Verify(t.Context(), st, f), fault.ErrCorrupt)

	w, err := Create(t.Context(), st, 1, 2, schemaOf(b).Columns)
	require.NoError(t, err)
	require.NoError(t, w.WriteGroup(b))
	w.index.groups[0].Stats = f.Stats
	f, err = w.Finish()
	require.NoError(t, err)
	assert.ErrorContains(t, Verify(t.Context(), st, f), "row group 0 does not match its statistics")
}

func TestNewerFormatIsRefused(t *testing.T) {
	st := &oneFile{}
	f := write(t, st, everyForm(t))
	tail := st.content[f.Bytes-f.Footer.Bytes:]
	require.True(t, bytes.HasPrefix(tail, []byte("1:")))
	tail[0] = '2'
	f.Footer.Checksum = checksum(tail)
	_, err := Open(t.Context(), st, f)
	assert.ErrorContains(t, err, "has format version 2, and this flightd reads version 1")
	assert.NotErrorIs(t, err, fault.ErrCorrupt)
}

func TestReadErrorsPassThrough(t *testing.T) {
	b, st := everyForm(t), &oneFile{}
	f := write(t, st, b)
	r := open(t, st, f)
	st.readErr = errors.New("too many open files")
	_, openErr := Open(t.Context(), st, f)
	_, readErr := r.Read(t.Context(), 0, schemaOf(b).Fields(), Options{})
	for _, err := range []error{openErr, readErr, Verify(t.Context(), st, f)} {
		assert.ErrorIs(t, err, st.readErr)
		assert.NotErrorIs(t, err, fault.ErrCorrupt)
	}
}

func TestFailedWriterNeverFinishes(t *testing.T) {
	b, full := everyForm(t), errors.New("no space left")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	reversed := vec.Batch{Rows: b.Rows, Columns: slices.Clone(b.Columns)}
	slices.Reverse(reversed.Columns)
	for _, c := range []struct {
		ctx   context.Context
		st    *oneFile
		batch vec.Batch
		want  string
	}{
		{t.Context(), &oneFile{writeErr: full}, b, "no space left"},
		{t.Context(), &oneFile{finishErr: full}, b, "no space left"},
		{cancelled, &oneFile{}, b, "context canceled"},
		{t.Context(), &oneFile{}, reversed, "does not have the columns"},
		{t.Context(), &oneFile{}, b.Slice(0, 0), "has no rows"},
	} {
		w, err := Create(c.ctx, c.st, 1, 2, schemaOf(b).Columns)
		require.NoError(t, err)
		_ = w.WriteGroup(c.batch)
		c.st.writeErr = nil
		_, err = w.Finish()
		assert.ErrorContains(t, err, c.want)
	}
}

func TestOutsizedRowIsRefused(t *testing.T) {
	const items = 300 << 20 // Nulls, which take no memory.
	nulls := array.NewData(arrow.Null, items, []*memory.Buffer{nil}, nil, items, 0)
	b := batchOf(array.MakeFromData(vec.NewData(arrow.ListOf(arrow.Null), 1, nil, [][]byte{vec.Raw([]int32{0, items})}, nulls)))
	w, err := Create(t.Context(), &oneFile{}, 1, 2, schemaOf(b).Columns)
	require.NoError(t, err)
	assert.ErrorIs(t, w.WriteGroup(b), fault.ErrExhausted)
}

func TestAbortRemovesOnlyUnfinishedFiles(t *testing.T) {
	b, root := everyForm(t), t.TempDir()
	st := store.NewDisk(root)
	for _, finish := range []bool{false, true} {
		w, err := Create(t.Context(), st, 1, 2, schemaOf(b).Columns)
		require.NoError(t, err)
		require.NoError(t, w.WriteGroup(b))
		if finish {
			_, err = w.Finish()
			require.NoError(t, err)
		}
		w.Abort()
		_, err = os.Stat(filepath.Join(root, "tables", "1", "2.parquet"))
		assert.Equal(t, finish, err == nil)
		assert.Error(t, w.WriteGroup(b))
	}
}
