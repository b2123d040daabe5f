package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"flightd/internal/fault"
	"flightd/internal/store"
)

const (
	folder = "tokens"
	format = 1
	// tokenPrefix lets people and scanners of secrets know a token when they see one.
	tokenPrefix = "flightd_"
	idDigits    = 16
)

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.@-]{0,63}$`)

// Token is what is stored of a token. The token itself is 130 random bits, so a fast hash is enough.
type Token struct {
	Principal
	Created time.Time `json:"created"`
}

type record struct {
	Format int `json:"format"`
	Token
	SHA256 string `json:"sha256"`
}

// Keyring is the tokens of a data folder, a file each. Nothing is cached, so what one process
// changes holds for the next call to another. It is safe for concurrent use.
type Keyring struct {
	disk     *store.Disk
	required atomic.Bool
}

// NewKeyring returns the tokens of a data folder, which need not exist yet.
func NewKeyring(dataDir string) *Keyring { return &Keyring{disk: store.NewDisk(dataDir)} }

// Required reports whether calls need a token: whether one was ever made. It is also true if the
// folder cannot be examined. Once true it stays true, even if the folder is deleted.
func (k *Keyring) Required() bool {
	if !k.required.Load() {
		if _, err := os.Lstat(k.disk.Locate(folder)); errors.Is(err, fs.ErrNotExist) {
			return false
		}
		k.required.Store(true)
	}
	return true
}

func fileOf(id string) string { return path.Join(folder, id+".json") }

func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Create stores a new token, and returns the only copy of its text.
func (k *Keyring) Create(ctx context.Context, name string, grants Grants) (secret string, err error) {
	patterns := slices.Concat(grants.Read, grants.Write, grants.Admin)
	switch {
	case !validName.MatchString(name):
		return "", fault.Invalid("a token's name has up to 64 letters, digits and any of _ . @ - and starts with a letter or digit, unlike %q", name)
	case len(patterns) == 0 && !grants.Monitor:
		return "", fault.Invalid("a token needs a right: give --read, --write or --admin with a table pattern, such as 'sales_*', or --monitor")
	case slices.ContainsFunc(patterns, func(p string) bool { return p == "" || p != strings.TrimSpace(p) }):
		return "", fault.Invalid("a table pattern must not be empty, or start or end with a space; '*' means every table")
	}
	secret = tokenPrefix + rand.Text()
	hash := digest(secret)
	r := record{format, Token{Principal{hash[:idDigits], name, grants}, time.Now().UTC().Truncate(time.Second)}, hash}
	if err := store.Write(ctx, k.disk.Replace, fileOf(r.ID), func(w io.Writer) error { return json.NewEncoder(w).Encode(r) }); err != nil {
		return "", err
	}
	return secret, k.disk.SyncDir(ctx, folder)
}

func (k *Keyring) read(id string) (r record, err error) {
	text, err := os.ReadFile(k.disk.Locate(fileOf(id)))
	if err != nil {
		return r, fmt.Errorf("read a token (the server's user must own its file): %w", err)
	}
	return k.parse(id, text)
}

func (k *Keyring) parse(id string, text []byte) (r record, err error) {
	switch file := k.disk.Locate(fileOf(id)); {
	case json.Unmarshal(text, &r) != nil || r.ID != id || r.Name == "":
		return r, fault.Corrupt("%s is damaged; delete it and make another token", file)
	case r.Format > format:
		return r, fault.Corrupt("%s was written by a newer flightd; upgrade this one", file)
	}
	return r, nil
}

// Authenticate returns the principal that a token stands for. Where none is Required, any text
// or none stands for the Owner.
func (k *Keyring) Authenticate(secret string) (*Principal, error) {
	if !k.Required() {
		return Owner, nil
	}
	if secret == "" {
		return nil, errNoToken
	}
	hash := digest(secret)
	r, err := k.read(hash[:idDigits])
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if subtle.ConstantTimeCompare([]byte(r.SHA256), []byte(hash)) == 0 {
		return nil, fault.Unauthenticated("the token is unknown or was revoked; `flightd token create` on the server makes a new one")
	}
	return &r.Principal, nil
}

func (k *Keyring) ids(ctx context.Context) (ids []string, err error) {
	entries, err := k.disk.List(ctx, folder)
	for _, entry := range entries {
		if id, isToken := strings.CutSuffix(path.Base(entry.Path), ".json"); isToken {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// List returns the tokens in order of name, and then of age.
func (k *Keyring) List(ctx context.Context) ([]Token, error) {
	ids, err := k.ids(ctx)
	tokens := []Token{}
	for _, id := range ids {
		if r, readErr := k.read(id); readErr == nil {
			tokens = append(tokens, r.Token)
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	slices.SortStableFunc(tokens, func(a, b Token) int { return a.Created.Compare(b.Created) })
	slices.SortStableFunc(tokens, func(a, b Token) int { return strings.Compare(a.Name, b.Name) })
	return tokens, err
}

// Revoke deletes the token with an id, or every token with a name, and returns them. A damaged
// file is reported, and the others are still deleted.
func (k *Keyring) Revoke(ctx context.Context, nameOrID string) (revoked []Token, err error) {
	tokens, err := k.List(ctx)
	var names []string
	for _, t := range tokens {
		if names = append(names, t.Name); t.Name != nameOrID && t.ID != nameOrID {
			continue
		}
		if err := k.revoke(ctx, t.ID); err != nil {
			return revoked, err
		}
		revoked = append(revoked, t)
	}
	if len(revoked) == 0 {
		return nil, errors.Join(err, fault.NotFound("no token has the name or id %q%s", nameOrID, fault.Hint(nameOrID, names)))
	}
	return revoked, errors.Join(err, k.disk.SyncDir(ctx, folder))
}
