package primary

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"flightd/internal/auth"
	"flightd/internal/store"
)

// serverFile holds random text, by which a server that restarts knows that it was the last primary.
const serverFile = "server"

// serverID names the data folder. A copy of it in another place has another name.
func (o Options) serverID(ctx context.Context) (string, error) {
	folder := store.NewDisk(o.Dir)
	random, err := os.ReadFile(folder.Locate(serverFile))
	if errors.Is(err, fs.ErrNotExist) {
		random = []byte(rand.Text())
		err = store.Put(ctx, folder, serverFile, random)
	}
	host, _ := os.Hostname() // Without one, the other two parts will do.
	sum := sha256.Sum256(fmt.Appendf(random, " %s %s", host, o.Dir))
	return fmt.Sprintf("%x", sum[:8]), err
}

// IsOwn reports whether the log's last primary had this data folder. Only one process can open that, so the primary
// has ended.
func IsOwn(o Options) bool {
	id, err := o.serverID(context.Background())
	return err == nil && o.Manifest.Position().Primary.ID == id
}

func (o Options) keyring() *auth.Keyring { return auth.NewKeyring(o.Dir) }

// hadTokensFile tells a data folder whose tokens were deleted from an old copy that never had any.
const hadTokensFile = "had-tokens"

func (o Options) hadTokens() bool {
	_, err := os.Stat(filepath.Join(o.Dir, hadTokensFile))
	return err == nil
}

func (o Options) tokensWereDeleted() bool { return o.hadTokens() && !o.keyring().Required() }

// mergeTokens gives the data folder the tokens of the manifest. It returns those, and all that the folder then has.
func (o Options) mergeTokens(ctx context.Context) (logged, merged map[string][]byte, err error) {
	if logged, err = o.Manifest.Tokens(); err == nil {
		merged, err = o.keyring().Merge(ctx, logged)
	}
	switch marker := filepath.Join(o.Dir, hadTokensFile); {
	case err != nil || o.hadTokens() == (merged != nil):
	case merged == nil:
		err = os.Remove(marker)
	default:
		_ = os.WriteFile(marker, nil, 0o600) // Without it, deleted tokens come back.
	}
	return logged, merged, err
}

// SyncTokens gives the data folder the tokens and revocations of the log. A primary also logs those of its folder,
// which `flightd token` writes. Without a log it does nothing.
func SyncTokens(ctx context.Context, o Options) error {
	if !o.Manifest.HasLog() {
		return nil
	}
	logged, merged, err := o.mergeTokens(ctx)
	if same := maps.EqualFunc(merged, logged, bytes.Equal) && (merged == nil) == (logged == nil); err != nil || same {
		return err
	} else if isPrimary := o.Manifest.Primary() == nil; !isPrimary {
		return nil
	}
	return o.Manifest.SetTokens(merged)
}
