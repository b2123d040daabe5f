package deltalog

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flightd/internal/snapshot"
)

// Whatever fails and whenever the server restarts, the newest version shows rows that the table
// had, and a publish that succeeds shows those that it has.
func TestHistoriesWithFailures(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		f, horizon := newFixture(), int64(1)
		f.append(rapid.SampledFrom([]int{1, 64}).Draw(t, "files"))
		pick := func(t *rapid.T) snapshot.FileID {
			files := slices.Collect(f.Head().Files())
			if len(files) == 0 {
				t.Skip()
			}
			return files[rapid.IntRange(0, len(files)-1).Draw(t, "file")].ID
		}
		attempt := func(t *rapid.T, work func() error) bool {
			f.store.failIn, f.store.landsAndFails = rapid.IntRange(-8, 8).Draw(t, "failure"), rapid.Bool().Draw(t, "lands")
			err := work()
			if f.store.failIn = 0; err != nil {
				require.ErrorIs(t, err, errInjected)
			}
			if commits := f.commits(); len(commits) > 0 {
				rows, source := f.read(t, commits[0])
				require.Equal(t, f.expected(f.versions[source]), rows)
			}
			return err == nil
		}
		t.Repeat(map[string]func(*rapid.T){
			"append":   func(*rapid.T) { f.append(1) },
			"delete":   func(t *rapid.T) { f.deleteRows(pick(t), rapid.SampledFrom([]int{1, 600}).Draw(t, "rows")) },
			"remove":   func(t *rapid.T) { f.edit(snapshot.Edit{Remove: []snapshot.FileID{pick(t)}}) },
			"optimize": func(t *rapid.T) { f.edit(f.merging(pick(t))) },
			"restart":  func(*rapid.T) { f.restart() },
			"compact":  func(t *rapid.T) { attempt(t, func() error { return f.Compact(ctx) }) },
			"wipe":     func(t *rapid.T) { attempt(t, func() error { return f.Remove(ctx) }) },
			"publish": func(t *rapid.T) {
				if attempt(t, func() error { return f.Publish(ctx) }) {
					rows, _ := f.read(t, f.commits()[0])
					require.Equal(t, f.expected(f.Head()), rows)
				}
			},
			"forget": func(t *rapid.T) {
				horizon = rapid.Int64Range(horizon, f.Head().Version).Draw(t, "horizon")
				if attempt(t, func() error { return f.Forget(ctx, horizon) }) {
					for _, version := range f.commits() {
						rows, source := f.read(t, version)
						require.GreaterOrEqual(t, source, horizon)
						require.Equal(t, f.expected(f.versions[source]), rows)
					}
					rows, _ := f.read(t, f.commits()[0])
					require.Equal(t, f.expected(f.Head()), rows)
				}
			},
		})
	})
}

func TestAWriteThatLandsLateChangesNoVersion(t *testing.T) {
	for _, lateFile := range []string{commitSuffix, checkpointSuffix} {
		f := newFixture()
		f.requireCurrent(t)
		if lateFile == checkpointSuffix {
			require.NoError(t, f.Remove(t.Context()))
		}
		f.append(1)
		f.store.failIn = 1
		require.ErrorIs(t, f.Publish(t.Context()), errInjected)
		f.append(1)
		f.requireCurrent(t)
		f.store.late()
		f.append(1)
		f.requireCurrent(t)
	}
}

// A reader that holds a version would apply the later ones to other rows.
func TestARemovalFreesNoVersionNumber(t *testing.T) {
	for _, failIn := range []int{0, 2} {
		f := newFixture()
		f.requireCurrent(t)
		f.append(1)
		f.store.failIn, f.store.landsAndFails = 1, true
		require.ErrorIs(t, f.Publish(t.Context()), errInjected)
		require.Equal(t, []int64{1, 0}, f.commits())
		f.store.failIn, f.store.landsAndFails = failIn, false
		require.Equal(t, failIn == 0, f.Remove(t.Context()) == nil)
		f.append(1)
		f.requireCurrent(t)
		require.NoError(t, f.Compact(t.Context()))
		require.Equal(t, []int64{3}, f.commits())
	}
}

func TestVersionsLastUntilTheTableForgetsThem(t *testing.T) {
	const count = 10 * minVersions
	f := newFixture()
	f.append(3)
	for range count {
		file := f.Head().File(1)
		f.edit(snapshot.Edit{Remove: []snapshot.FileID{1}, Add: []*snapshot.File{{Table: 1, ID: 1, Rows: file.Rows, Stats: file.Stats}}})
		f.deleteRows(1, 600)
		require.NoError(t, f.Publish(t.Context()))
		require.NoError(t, f.Compact(t.Context()))
	}
	require.Len(t, f.commits(), count)

	// The horizon lies between checkpoints.
	f.restart()
	require.NoError(t, f.Forget(t.Context(), f.Head().Version-2*60))
	commits := f.commits()
	require.Len(t, commits, 61)
	for _, version := range commits {
		rows, source := f.read(t, version)
		require.Equal(t, f.expected(f.versions[source]), rows)
	}

	require.NoError(t, f.Forget(t.Context(), f.Head().Version))
	require.Len(t, f.store.files, 4, "a commit, a checkpoint, the pointer to it and a vector")
}

func TestTheLogStaysBounded(t *testing.T) {
	f := newFixture()
	f.maxVersions = 100
	f.append(3)
	for i := range 250 {
		f.edit(snapshot.Edit{Remove: []snapshot.FileID{1}, Add: []*snapshot.File{{Table: 1, ID: 1, Rows: 1 << 20, Stats: f.stats}}})
		f.deleteRows(1, 600)
		require.NoError(t, f.Publish(t.Context()))
		require.NoError(t, f.Compact(t.Context()))
		require.InDelta(t, min(i+1, 100), f.Versions(), 1)
	}
	commits := f.commits()
	require.LessOrEqual(t, len(commits), 100)
	require.LessOrEqual(t, len(f.store.files), 3*len(commits)+2)
	rows, source := f.read(t, commits[len(commits)-1])
	require.Equal(t, f.expected(f.versions[source]), rows)
}

func TestAPublishCostsWhatChanged(t *testing.T) {
	f := newFixture()
	f.append(5000)
	f.requireCurrent(t)
	written, listed := f.store.written, f.store.listed
	for range minVersions - 2 {
		f.append(1)
		f.append(1)
		require.NoError(t, f.Publish(t.Context()))
		require.NoError(t, f.Compact(t.Context()))
	}
	require.Less(t, f.store.written-written, 1000*minVersions)
	require.Equal(t, listed, f.store.listed)
	require.Len(t, f.commits(), minVersions-1)
}

func TestARestartPublishesNothingTwice(t *testing.T) {
	f := newFixture()
	f.append(3)
	f.deleteRows(1, 1)
	f.deleteRows(2, 600)
	f.requireCurrent(t)
	f.edit(snapshot.Edit{Remove: []snapshot.FileID{3}})
	require.NoError(t, f.Forget(t.Context(), f.Head().Version))
	written := f.store.written
	f.restart()
	f.requireCurrent(t)
	require.Equal(t, written, f.store.written)
}

func (f *fixture) amend(version int64, line string) {
	path := f.versionPath(version, commitSuffix)
	f.store.files[path] = append(f.store.files[path], line...)
}

func TestADamagedLogIsWrittenAnew(t *testing.T) {
	for name, damage := range map[string]func(f *fixture){
		"a commit is cut short": func(f *fixture) { f.store.files[f.versionPath(1, commitSuffix)] = []byte(`{"flightdVersion":`) },
		"a commit is missing":   func(f *fixture) { delete(f.store.files, f.versionPath(0, commitSuffix)) },
		"a checkpoint is junk":  func(f *fixture) { f.store.files[f.versionPath(1, checkpointSuffix)] = []byte("PAR1") },
		"a file is there twice": func(f *fixture) {
			f.amend(1, `{"add":{"path":"1.parquet","deletionVector":{"storageType":"i","pathOrInlineDv":"00000"}}}`)
		},
		"a file is left over": func(f *fixture) { f.amend(1, `{"add":{"path":"9.parquet"}}`) },
		"a file is missing":   func(f *fixture) { f.amend(1, `{"remove":{"path":"1.parquet"}}`) },
		"the table went back": func(f *fixture) { f.versions, f.edits = f.versions[:3], f.edits[:2] },
		"a stranger committed": func(f *fixture) {
			f.store.files[f.versionPath(2, commitSuffix)] = []byte(`{"remove":{"path":"1.parquet"}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			for range 2 {
				f.append(1)
				f.requireCurrent(t)
			}
			damage(f)
			f.store.files[f.path(logDir, ".partial")] = []byte("half")
			f.restart()
			f.requireCurrent(t)
			require.NoError(t, f.Compact(t.Context()))
			require.Len(t, f.store.files, 3)
			require.Greater(t, f.commits()[0], int64(1))
		})
	}
}

func TestAStoppedLogKeepsOnlyItsRefusal(t *testing.T) {
	f := newFixture()
	publish := func(on bool) {
		d := *f.Head().Definition
		d.Properties.PublishDelta = on
		f.edit(snapshot.Edit{Definition: &d})
		require.NoError(t, f.Publish(t.Context()))
		require.NoError(t, f.Compact(t.Context()))
	}
	publish(false)
	require.Empty(t, f.store.files)
	f.append(2)
	f.deleteRows(1, 600)
	publish(true)
	f.requireCurrent(t)
	publish(false)
	f.restart()
	publish(false)
	require.Len(t, f.store.files, 3)
	require.True(t, strings.Contains(string(f.store.files[f.versionPath(1, commitSuffix)]), stoppedFeature))
	publish(true)
	f.requireCurrent(t)
}

func TestZ85(t *testing.T) {
	data := []byte{0x86, 0x4F, 0xD2, 0x6F, 0xB5, 0x59, 0xF7, 0x5B}
	require.Equal(t, "HelloWorld", z85(data))
	require.Equal(t, data, fromZ85("HelloWorld"))
}
