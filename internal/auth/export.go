package auth

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"

	"flightd/internal/store"
)

// Export returns the tokens' files by id. It is nil where no token is required, and empty where
// all were revoked.
func (k *Keyring) Export(ctx context.Context) (map[string][]byte, error) {
	if !k.Required() {
		return nil, nil
	}
	ids, err := k.ids(ctx)
	files := map[string][]byte{}
	for _, id := range ids {
		if content, err := os.ReadFile(k.disk.Locate(fileOf(id))); err == nil {
			files[id] = content
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, err
}

// Import replaces the tokens of a data folder that no server uses with those of Export.
func (k *Keyring) Import(ctx context.Context, files map[string][]byte) error {
	if err := os.RemoveAll(k.disk.Locate(folder)); err != nil || files == nil {
		return err
	}
	if err := os.Mkdir(k.disk.Locate(folder), 0o700); err != nil {
		return err
	}
	for id, content := range files {
		if err := store.Put(ctx, k.disk, fileOf(path.Base(id)), content); err != nil {
			return err
		}
	}
	return k.disk.SyncDir(ctx, folder)
}
