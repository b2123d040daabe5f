package datafile

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/testgen"
	"flightd/internal/vec"
)

// oneFile is a store that holds a single file in memory. The nil errors can be set to fail it.
type oneFile struct {
	store.Store
	content                      []byte
	reads                        int
	readErr, writeErr, finishErr error
}

func (s *oneFile) Create(context.Context, string) (store.Writer, error) {
	s.content = s.content[:0]
	return s, nil
}

func (s *oneFile) Write(p []byte) (int, error) {
	if s.writeErr != nil {
		return 0, s.writeErr
	}
	s.content = append(s.content, p...)
	return len(p), nil
}

func (s *oneFile) Remote() bool  { return false }
func (s *oneFile) Finish() error { return s.finishErr }
func (s *oneFile) Abort()        { s.content = nil }

func (s *oneFile) ReadAt(_ context.Context, _ string, p []byte, offset int64) error {
	s.reads++
	if s.readErr != nil {
		return s.readErr
	}
	if s.content == nil {
		return fs.ErrNotExist
	}
	_, err := bytes.NewReader(s.content).ReadAt(p, offset)
	return err
}

func batchOf(arrays ...arrow.Array) vec.Batch {
	return vec.Batch{Rows: arrays[0].Len(), Columns: arrays}
}

// schemaOf names a batch's columns c0, c1 and so on. Their ids fall, so that they differ from positions.
func schemaOf(b vec.Batch) *snapshot.Schema {
	columns := make([]snapshot.Column, len(b.Columns))
	for i, a := range b.Columns {
		columns[i] = snapshot.Column{
			ID: int32(1000 - i), Field: nullable(fmt.Sprint("renamed", i), a.DataType()), Physical: fmt.Sprint("c", i),
		}
	}
	return snapshot.NewSchema(columns, arrow.Metadata{})
}

func write(t testing.TB, st store.Store, groups ...vec.Batch) *snapshot.File {
	w, err := Create(t.Context(), st, 1, 2, schemaOf(groups[0]).Columns)
	require.NoError(t, err)
	for _, b := range groups {
		require.NoError(t, w.WriteGroup(b))
	}
	f, err := w.Finish()
	require.NoError(t, err)
	return f
}

func open(t testing.TB, st store.Store, f *snapshot.File) *Reader {
	r, err := Open(t.Context(), st, f)
	require.NoError(t, err)
	return r
}

func read(t testing.TB, r *Reader, group int, fields []column.Field) []arrow.Array {
	arrays, err := r.Read(t.Context(), group, fields, Options{})
	require.NoError(t, err)
	return arrays
}

func requireEqual(t testing.TB, want, got []arrow.Array) {
	t.Helper()
	require.Len(t, got, len(want))
	for i := range want {
		require.True(t, arrow.TypeEqual(want[i].DataType(), got[i].DataType()), "%s became %s", want[i].DataType(), got[i].DataType())
		require.Equal(t, testgen.Rows(want[i:i+1]), testgen.Rows(got[i:i+1]), "%s", want[i].DataType())
	}
}

// roundTrip reads every group before it compares any, to catch arrays that share scratch memory.
func roundTrip(t testing.TB, groups ...vec.Batch) *Reader {
	t.Helper()
	st := &oneFile{}
	f := write(t, st, groups...)
	r := open(t, st, f)
	got := make([][]arrow.Array, len(groups))
	for g := range groups {
		got[g] = read(t, r, g, schemaOf(groups[0]).Fields())
	}
	require.NoError(t, Verify(t.Context(), st, f))
	for g, b := range groups {
		requireEqual(t, b.Columns, got[g])
	}
	requireOptionsChangeNothing(t, r, groups)
	return r
}

func requireOptionsChangeNothing(t testing.TB, r *Reader, groups []vec.Batch) {
	t.Helper()
	rng, arena := rand.New(rand.NewPCG(5, 6)), new(vec.Arena)
	for g, b := range groups {
		some := []int32{rng.Int32N(int32(b.Rows)), rng.Int32N(int32(b.Rows)), int32(b.Rows - 1)}
		// Decoding stops at the last row that is wanted.
		early := []int32{rng.Int32N(int32(b.Rows+1) / 2)}
		for _, options := range []Options{{Rows: early}, {Rows: some}, {Arena: arena}, {Arena: arena}, {Rows: some, Arena: arena}} {
			got, err := r.Read(t.Context(), g, schemaOf(b).Fields(), options)
			require.NoError(t, err)
			want := b
			if options.Rows != nil {
				want = b.Take(options.Rows)
			}
			requireEqual(t, want.Columns, got)
			arena.Reset()
		}
		for _, arena := range []*vec.Arena{nil, arena} {
			columns, err := r.ReadEncoded(t.Context(), g, schemaOf(b).Fields(), arena)
			require.NoError(t, err)
			for i, c := range columns {
				requireEqual(t, []arrow.Array{b.Columns[i], vec.Take(b.Columns[i], some)}, []arrow.Array{c.Plain(arena), c.TakePlain(arena, some)})
			}
		}
	}
}
