package store

import (
	"io"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDisk(t *testing.T) {
	ctx, disk := t.Context(), NewDisk(t.TempDir())
	for _, name := range []string{"a/b/kept", "a/b/aborted"} {
		w, err := disk.Create(ctx, name)
		require.NoError(t, err)
		_, err = w.Write([]byte("hello"))
		require.NoError(t, err)
		if name == "a/b/kept" {
			require.NoError(t, w.Finish())
		}
		w.Abort()
	}
	require.NoError(t, disk.SyncDir(ctx, "a/b"))
	entries, err := disk.List(ctx, "a")
	require.NoError(t, err)
	require.Equal(t, []Entry{{"a/b/kept", 5}}, entries)
	_, err = disk.Create(ctx, "a/b/kept")
	require.ErrorIs(t, err, fs.ErrExist)

	p := make([]byte, 3)
	require.NoError(t, disk.ReadAt(ctx, "a/b/kept", p, 2))
	require.Equal(t, "llo", string(p))
	require.ErrorIs(t, disk.ReadAt(ctx, "a/b/kept", p, 3), io.EOF)

	require.NoError(t, disk.Delete(ctx, "a/b/kept"))
	require.NoError(t, disk.Delete(ctx, "a/b/kept"))
	require.ErrorIs(t, disk.ReadAt(ctx, "a/b/kept", p, 0), fs.ErrNotExist)
	entries, err = disk.List(ctx, "missing")
	require.NoError(t, err)
	require.Empty(t, entries)
}

func TestReplaceShowsOnlyWholeFiles(t *testing.T) {
	ctx, disk := t.Context(), NewDisk(t.TempDir())
	p := make([]byte, 3)
	for _, content := range []string{"old", "new", "bad"} {
		w, err := disk.Replace(ctx, "a/file")
		require.NoError(t, err)
		_, err = w.Write([]byte(content))
		require.NoError(t, err)
		_ = disk.ReadAt(ctx, "a/file", p, 0) // The first time it is missing.
		require.NotEqual(t, content, string(p))
		if content != "bad" {
			require.NoError(t, w.Finish())
		}
		w.Abort()
	}
	require.NoError(t, disk.ReadAt(ctx, "a/file", p, 0))
	require.Equal(t, "new", string(p))
	entries, err := disk.List(ctx, "a")
	require.NoError(t, err)
	require.Equal(t, []Entry{{"a/file", 3}}, entries)
}

func TestAddKeepsTheFirstFile(t *testing.T) {
	ctx, disk := t.Context(), NewDisk(t.TempDir())
	for size, want := range []error{nil, fs.ErrExist} {
		w, err := disk.Add(ctx, "a/file")
		require.NoError(t, err)
		_, err = w.Write(make([]byte, size))
		require.NoError(t, err)
		require.ErrorIs(t, w.Finish(), want)
		w.Abort()
	}
	entries, err := disk.List(ctx, "a")
	require.NoError(t, err)
	require.Equal(t, []Entry{{"a/file", 0}}, entries)
}
