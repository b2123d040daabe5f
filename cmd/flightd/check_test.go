package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	. "flightd/internal/servertest"
)

// It is not parallel: until another test's process starts, that shares the lock of this manifest.
func TestCheckNamesWhatIsDamaged(t *testing.T) {
	s := Start(t, Disk)
	// The first file is only in an old version.
	s.Must("sales", Create(), Append(R(1, 1, 1)), Overwrite(R(2, 2, 2)), Append(R(3, 3, 3)))
	s.Stop()
	check := func() (string, error) {
		out, err := command(t, "check", "--data", s.Options.Dir).CombinedOutput()
		return string(out), err
	}
	out, err := check()
	require.NoError(t, err, out)
	require.Contains(t, out, "1 tables and 3 files")

	files, err := filepath.Glob(filepath.Join(s.Options.Dir, "tables", "*", "*.parquet"))
	require.NoError(t, err)
	flip := func(at func(size int) int) func([]byte) []byte {
		return func(b []byte) []byte {
			b[at(len(b))] ^= 1
			return b
		}
	}
	for name, damage := range map[string]func([]byte) []byte{
		"a bit of a page":     flip(func(int) int { return 20 }),
		"a bit of the footer": flip(func(size int) int { return size - 20 }),
		"truncated":           func(b []byte) []byte { return b[:len(b)/2] },
		"lengthened":          func(b []byte) []byte { return append(b, 0) },
		"missing":             nil,
	} {
		restore := []func(){}
		for _, file := range files[:2] {
			content, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, os.Remove(file))
			if damage != nil {
				require.NoError(t, os.WriteFile(file, damage(bytes.Clone(content)), 0o600))
			}
			restore = append(restore, func() { require.NoError(t, os.WriteFile(file, content, 0o600)) })
		}
		out, err := check()
		require.EqualError(t, err, "exit status 1", name)
		for _, part := range []string{`table "sales"`, filepath.Base(files[0]), filepath.Base(files[1]), "2 problems"} {
			require.Contains(t, out, part, name)
		}
		require.NotContains(t, out, filepath.Base(files[2]), name)
		for _, undo := range restore {
			undo()
		}
	}

	tables, err := filepath.Glob(filepath.Join(s.Options.Dir, "manifest", "*.sst"))
	require.NoError(t, err)
	content, err := os.ReadFile(tables[0])
	require.NoError(t, err)
	content[len(content)/4] ^= 1
	require.NoError(t, os.WriteFile(tables[0], content, 0o600))
	out, err = check()
	require.EqualError(t, err, "exit status 1", out)
	require.Contains(t, out, "manifest")
	require.Contains(t, out, "is damaged")
}
