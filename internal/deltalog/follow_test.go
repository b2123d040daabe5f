package deltalog

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/snapshot"
)

// actionsOf spells each version after the first. A file is + or - and its id, in brackets if that is no data change.
func (f *fixture) actionsOf(t *testing.T) (versions []string) {
	commits := f.commits()
	for _, version := range slices.Backward(commits[:len(commits)-1]) {
		var words []string
		spell := func(sign, path string, dataChange bool) {
			word := sign + strings.TrimSuffix(path, ".parquet")
			if !dataChange {
				word = "(" + word + ")"
			}
			words = append(words, word)
		}
		require.NoError(t, readActions(bytes.NewReader(f.store.files[f.versionPath(version, commitSuffix)]), func(a action) error {
			if a.Add != nil {
				spell("+", a.Add.Path, a.Add.DataChange)
			} else if a.Remove != nil {
				require.EqualValues(t, 1, a.Remove.Size)
				spell("-", a.Remove.Path, a.Remove.DataChange)
			}
			return nil
		}))
		versions = append(versions, strings.Join(words, " "))
	}
	return versions
}

func TestAppendsOptimizeAndChangesShareNoVersion(t *testing.T) {
	for _, restart := range []bool{false, true} {
		f := newFixture()
		f.requireCurrent(t)
		f.append(1)
		f.append(1)
		f.edit(f.merging(1, 2))
		f.append(1)
		f.deleteRows(3, 1)
		f.edit(snapshot.Edit{Remove: []snapshot.FileID{4}})
		f.append(1)
		if restart {
			f.restart()
		}
		f.requireCurrent(t)
		require.Equal(t, []string{"+1 +2", "(-1) (-2) (+3)", "+4", "-3 +3 -4", "+5"}, f.actionsOf(t))
	}
}

func TestATransactionIsPartedOnlyFromItsOptimize(t *testing.T) {
	f := newFixture()
	f.append(1)
	f.requireCurrent(t)
	f.edit(f.merging(1), f.newFiles(1), f.newFiles(1), f.merging(2, 3))
	f.edit(snapshot.Edit{Remove: []snapshot.FileID{4}}, f.newFiles(1))
	f.requireCurrent(t)
	require.Equal(t, []string{"(-1) (+2)", "+3 +4", "(-2) (-3) (+5)", "-4 +6"}, f.actionsOf(t))

	// Two Delta versions show the rows of version 3, but the first with files that a vacuum deletes.
	require.NoError(t, f.Forget(t.Context(), 3))
	require.Equal(t, []int64{4, 3}, f.commits())
}
