package auth

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"flightd/internal/store"
)

// revokedSuffix names the empty file that stands in for a revoked token, so that no Merge brings that back.
const revokedSuffix = ".revoked"

// Export returns the tokens' files by id, with no content for those that are revoked. It is nil where no token is
// required. It leaves out damaged files, which admit nobody.
func (k *Keyring) Export(ctx context.Context) (map[string][]byte, error) {
	if !k.Required() {
		return nil, nil
	}
	entries, err := k.disk.List(ctx, folder)
	files := map[string][]byte{}
	for _, entry := range entries { // They are in order, so a revocation comes after its token.
		if id, revoked := strings.CutSuffix(path.Base(entry.Path), revokedSuffix); revoked {
			files[id] = nil
		} else if id, isToken := strings.CutSuffix(id, ".json"); isToken {
			content, err := os.ReadFile(k.disk.Locate(entry.Path))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			} else if _, err := k.parse(id, content); err == nil {
				files[id] = content
			}
		}
	}
	return files, err
}

// Merge adds the tokens and revocations of another keyring's Export to this one, and returns the Export of both.
func (k *Keyring) Merge(ctx context.Context, other map[string][]byte) (map[string][]byte, error) {
	merged, err := k.Export(ctx)
	if err != nil || other == nil {
		return merged, err
	}
	changed := merged == nil
	if changed {
		merged = map[string][]byte{}
		if err := os.MkdirAll(k.disk.Locate(folder), 0o700); err != nil {
			return nil, err
		}
	}
	for id, content := range other {
		own, known := merged[id]
		switch {
		case known && (len(own) == 0 || bytes.Equal(own, content)):
			continue
		case len(content) == 0:
			err = k.revoke(ctx, path.Base(id))
		default:
			err = store.Put(ctx, k.disk, fileOf(path.Base(id)), content)
		}
		if err != nil {
			return nil, err
		}
		merged[id], changed = content, true
	}
	for id, content := range merged {
		if len(content) == 0 { // A crash may have come between the two steps of a revocation.
			if err := k.disk.Delete(ctx, fileOf(path.Base(id))); err != nil {
				return nil, err
			}
		}
	}
	if changed {
		err = k.disk.SyncDir(ctx, folder)
	}
	return merged, err
}

func (k *Keyring) revoke(ctx context.Context, id string) error {
	// On a full disk the token must still go.
	return errors.Join(store.Put(ctx, k.disk, path.Join(folder, id+revokedSuffix), nil), k.disk.Delete(ctx, fileOf(id)))
}

// Import replaces the tokens of a data folder that no server uses with those of Export.
func (k *Keyring) Import(ctx context.Context, files map[string][]byte) error {
	if err := os.RemoveAll(k.disk.Locate(folder)); err != nil {
		return err
	}
	_, err := NewKeyring(k.disk.Locate("")).Merge(ctx, files)
	return err
}
