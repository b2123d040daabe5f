package manifest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"

	"flightd/internal/fault"
)

func openBadger(dir string) (*badger.DB, error) {
	// A crash between creating a log and sizing it leaves an empty file, which Badger refuses.
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		extension := filepath.Ext(entry.Name())
		if info, err := entry.Info(); err == nil && info.Size() == 0 && (extension == ".mem" || extension == ".vlog") {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
				return nil, err
			}
		}
	}
	// No value is large enough to go to the value log, so that log needs no garbage collection.
	settings := badger.DefaultOptions(dir).
		WithSyncWrites(true).
		WithChecksumVerificationMode(options.OnBlockRead).
		WithMemTableSize(8 << 20).
		WithNumMemtables(2).
		WithNumCompactors(2).
		WithValueLogFileSize(1 << 20).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithMetricsEnabled(false).
		WithLoggingLevel(badger.ERROR)
	if err := verifyTables(settings); err != nil {
		return nil, err
	}
	return badger.Open(settings)
}

// verifyTables checks every block of Badger's table files before Badger opens them. Badger's iterators stop
// silently at a damaged block, so tables would seem to be missing and the start would delete their data files.
// Badger's own verification panics in a goroutine, where nothing can recover.
func verifyTables(settings badger.Options) error {
	list, err := os.Open(filepath.Join(settings.Dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer list.Close()
	listed, _, err := badger.ReplayManifestFile(list, 0, settings)
	if err != nil {
		return fault.Corrupt("%s is damaged: %w", list.Name(), err)
	}
	for id := range listed.Tables {
		name := table.NewFilename(id, settings.Dir)
		content, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			return fault.Corrupt("%s is missing", name)
		} else if err != nil {
			return err
		}
		if !intact(content, id) {
			return fault.Corrupt("%s is damaged", name)
		}
	}
	return nil
}

func intact(content []byte, id uint64) bool {
	defer func() { _ = recover() }() // Badger reports most damage by a panic.
	t, err := table.OpenInMemoryTable(content, id, &table.Options{})
	return err == nil && t.VerifyChecksum() == nil
}
