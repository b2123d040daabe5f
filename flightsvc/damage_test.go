package flightsvc_test

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"flightd/internal/inspect"
	. "flightd/internal/servertest"
)

func TestADamagedFileIsNamedAndGivesNoWrongRows(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk)
	s.Must("other", Create(), Append(old...))
	s.Must("t", Create(), Append(fresh...), Append(old...))
	path, name := Ask[inspect.FileList](s.Session, "t", Action("files")).Files[0].Path, s.Files("t")[0]
	whole, err := os.ReadFile(path)
	require.NoError(t, err)

	// A good footer is cached once it is read, so the flips go from the end.
	noticed := 0
	for at := len(whole) - 1; at >= 0; at -= 7 {
		flipped := slices.Clone(whole)
		flipped[at] ^= 1 << (at % 8)
		require.NoError(t, os.WriteFile(path, flipped, 0o600))
		if rows, err := s.Scan(t.Context(), "t"); err != nil {
			RequireCode(t, err, codes.DataLoss, name)
			require.Subset(t, slices.Concat(old, fresh), rows)
			noticed++
		} else {
			require.Equal(t, After(old, Append(fresh...)), rows, "byte %d", at)
		}
	}
	require.Greater(t, noticed, 10)

	for _, damage := range []func() error{func() error { return os.Truncate(path, 10) }, func() error { return os.Remove(path) }} {
		require.NoError(t, damage())
		for _, reading := range []Statement{Update(All, 1), Delete(IDs(2, 2)), Optimize()} {
			RequireCode(t, s.Try("t", reading), codes.DataLoss, name)
		}
		s.Restart()
		require.Equal(t, old, s.Rows("t", "where", "id = 1"), "a scan that skips the file")
	}
	s.Must("other", Append(fresh...), Optimize())
	require.Len(t, s.Rows("other"), 3)
	s.Must("t", Overwrite(fresh...))
	require.Equal(t, fresh, s.Rows("t"))
}
