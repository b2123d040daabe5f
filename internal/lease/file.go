package lease

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

const (
	// fileDir holds the lease files, each named by its lease.
	fileDir = "owner"
	// fileFormat is a lease file's content: the manifest's name and the lease's token.
	fileFormat   = "flightd 1 %s %s\n"
	maxFileBytes = 1 << 10
)

func filePath(lease uint64) string { return fmt.Sprintf("%s/%d", fileDir, lease) }

// listFiles returns the store's lease files by lease.
func (l *Lease) listFiles(ctx context.Context) (map[uint64]store.Entry, error) {
	entries, err := l.options.Store.List(ctx, fileDir)
	files := map[uint64]store.Entry{}
	for _, entry := range entries {
		if lease, err := strconv.ParseUint(path.Base(entry.Path), 10, 64); err == nil {
			files[lease] = entry
		}
	}
	return files, err
}

// readFile returns no name for a file that a crash cut short.
func (l *Lease) readFile(ctx context.Context, file store.Entry) (name, token string, err error) {
	content := make([]byte, min(file.Bytes, maxFileBytes))
	err = l.options.Store.ReadAt(ctx, file.Path, content, 0)
	if errors.Is(err, fs.ErrNotExist) { // A running server has just replaced it.
		return "", "", l.lose(file.Path)
	}
	if n, _ := fmt.Sscanf(string(content), fileFormat, &name, &token); n < 2 || !strings.HasSuffix(string(content), "\n") {
		return "", "", err
	}
	return name, token, err
}

func (l *Lease) writeFile(ctx context.Context, name string, identity manifest.Identity) error {
	file, err := l.options.Store.Create(ctx, name)
	if err != nil {
		return err
	}
	defer file.Abort()
	if _, err := fmt.Fprintf(file, fileFormat, identity.Name, identity.Token); err != nil {
		return err
	}
	if err := file.Finish(); err != nil {
		return err
	}
	return l.options.Store.SyncDir(ctx, fileDir)
}

// StoreIsUsed reports whether a server has written to a store.
func StoreIsUsed(ctx context.Context, st store.Store) (bool, error) {
	for _, dir := range []string{fileDir, snapshot.DataDir} {
		if entries, err := st.List(ctx, dir); err != nil || len(entries) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}
