package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
)

func TestOneOfManyWritersGetsAName(t *testing.T) {
	const writers, size = 8, 3 * smallFileBytes
	root := t.TempDir()
	for round := range 10 {
		name, winners := fmt.Sprint("log/", round), make(chan byte, writers)
		var group sync.WaitGroup
		for writer := range byte(writers) {
			group.Go(func() {
				disk := NewDisk(root)
				if err := PutNew(t.Context(), disk, name, bytes.Repeat([]byte{writer}, size)); err == nil {
					winners <- writer
				} else {
					assert.ErrorIs(t, err, fs.ErrExist)
				}
				assert.NoError(t, disk.ReadAt(t.Context(), name, make([]byte, size), 0), "a file is whole once it has its name")
			})
		}
		group.Wait()
		require.Len(t, winners, 1)
		content, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		require.Equal(t, size, bytes.Count(content, []byte{<-winners}))
	}
	entries, err := NewDisk(root).List(t.Context(), "log")
	require.NoError(t, err)
	require.Len(t, entries, 10)
}

func TestExclusiveMovesOnOtherFileSystems(t *testing.T) {
	type way = func(from, to string) error
	lacking := func(string, string) error { return syscall.EPERM }
	repeated := func(move way) way {
		return func(from, to string) error { return errors.Join(move(from, to), move(from, to)) }
	}
	for name, ways := range map[string][]way{
		"no links":               {lacking, renameExclusive},
		"a link's answer lost":   {repeated(os.Link)},
		"a rename's answer lost": {repeated(renameExclusive)},
	} {
		dir := t.TempDir()
		from, to := filepath.Join(dir, "from"), filepath.Join(dir, "to")
		for i, want := range []error{nil, fs.ErrExist} {
			require.NoError(t, os.WriteFile(from, []byte{byte(i)}, 0o600))
			require.ErrorIs(t, moveExclusive(from, to, ways...), want, name)
		}
		content, err := os.ReadFile(to)
		require.NoError(t, err)
		require.Equal(t, []byte{0}, content, name)
		require.ErrorContains(t, moveExclusive(from, to+"2", lacking, lacking), "neither hard links nor")
	}
}

// unconditional is a store that ignores the condition of Add.
type unconditional struct{ Store }

func (u unconditional) Add(ctx context.Context, path string) (Writer, error) {
	return u.Replace(ctx, path)
}

func TestCheckExclusive(t *testing.T) {
	disk := NewDisk(t.TempDir())
	require.NoError(t, CheckExclusive(t.Context(), disk, "log"))
	err := CheckExclusive(t.Context(), unconditional{disk}, "log")
	require.ErrorIs(t, err, fault.ErrInvalid)
	require.ErrorContains(t, err, "ignores conditional creates")
	entries, err := disk.List(t.Context(), ".")
	require.NoError(t, err)
	require.Empty(t, entries)
}
