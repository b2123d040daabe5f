package snapshot

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/skip"
)

func TestApplyLeavesItsSourceAlone(t *testing.T) {
	first := new(Snapshot).Apply(Edit{Add: []*File{{ID: 1, Rows: 10, Bytes: 5, Groups: 1}, {ID: 2, Rows: 20, Bytes: 7, Groups: 2}}})
	second := first.Apply(Edit{Remove: []FileID{1}, Delete: map[FileID]*roaring.Bitmap{2: roaring.BitmapOf(3, 4)}})
	require.Equal(t, Totals{Files: 2, Groups: 3, LiveRows: 30, Bytes: 12}, first.Totals)
	require.Equal(t, Totals{Files: 1, Groups: 2, LiveRows: 18, DeletedRows: 2, Bytes: 7}, second.Totals)
	require.Nil(t, first.File(2).Deleted)
	require.Nil(t, second.File(1))
}

func TestParsePath(t *testing.T) {
	table, file, ok := ParsePath(TableID(7).Path(9))
	require.True(t, ok)
	require.Equal(t, []uint64{7, 9}, []uint64{uint64(table), uint64(file)})
	for _, foreign := range []string{"tables/7/9.parquet.bak", "tables/7/09.parquet", "tables/7/notes.txt"} {
		_, _, ok := ParsePath(foreign)
		require.False(t, ok, foreign)
	}
}

func with(t *testing.T, p Properties, text string) (Properties, error) {
	var changes PropertyChanges
	require.NoError(t, json.Unmarshal([]byte(text), &changes))
	return p.With(changes)
}

func TestProperties(t *testing.T) {
	want := DefaultProperties()
	want.TargetFileBytes, want.Layout, want.Incremental, want.MaxCubeBytes = 64<<20, Hilbert, false, 1e9
	got, err := with(t, DefaultProperties(), `{"target_file_bytes": "64MiB", "Layout": "HILBERT", "incremental": "false", "max_cube_bytes": 1e9}`)
	require.NoError(t, err)
	require.Equal(t, want, got)
	got, err = with(t, got, `{"target_file_bytes": null, "layout": null, "incremental": true, "max_cube_bytes": null}`)
	require.NoError(t, err)
	require.Equal(t, DefaultProperties(), got)

	for text, want := range map[string]string{
		`{"layuot": "tree"}`:                 `did you mean "layout"`,
		`{"layout": "spiral"}`:               "one of",
		`{"min_offending_files": 1}`:         "at least 2",
		`{"min_offending_files": 2.5}`:       "whole number",
		`{"min_overlap_threshold": 0.25}`:    "above 0.25",
		`{"deleted_ratio_threshold": "NaN"}`: "from 0 to 1",
		`{"target_file_bytes": -1}`:          "a size",
		`{"retain_seconds": 1e18}`:           "a century",
	} {
		_, err := with(t, DefaultProperties(), text)
		require.ErrorIs(t, err, fault.ErrInvalid, text)
		require.ErrorContains(t, err, want)
	}
}

func TestFileBlocksAreSkippedWhole(t *testing.T) {
	var edit Edit
	for id := range FileID(2 * manyFiles) {
		bounds := skip.Bounds{Min: value.Float(float64(id)), Max: value.Float(float64(id))}
		edit.Add = append(edit.Add, &File{ID: id, Rows: 1, Stats: &skip.Stats{Rows: 1, Columns: []skip.Bounds{bounds}}})
	}
	reaching := func(s *Snapshot, least float64) []*File {
		return slices.Collect(s.FilesUnless(func(stats *skip.Stats) bool { return stats.Columns[0].Max.Float() < least }))
	}
	first := new(Snapshot).Apply(edit)
	require.Equal(t, edit.Add[2*manyFiles-blockFiles:], reaching(first, 2*manyFiles-1))

	// A block's statistics follow its files, and older versions keep theirs.
	moved := *edit.Add[2*manyFiles-1]
	moved.ID = 5
	second := first.Apply(Edit{Remove: []FileID{5, 2*manyFiles - 1}, Add: []*File{&moved}})
	require.Len(t, reaching(second, 2*manyFiles-1), blockFiles)
	require.Contains(t, reaching(second, 2*manyFiles-1), &moved)
	require.Equal(t, edit.Add[2*manyFiles-blockFiles:], reaching(first, 2*manyFiles-1))
}
