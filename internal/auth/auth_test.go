package auth

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flightd/internal/fault"
)

func TestEachRightIncludesThoseBelowIt(t *testing.T) {
	p := &Principal{Grants: Grants{Read: []string{"r*"}, Write: []string{"W/*"}, Admin: []string{"Ä[1]?"}}}
	for table, rights := range map[string]int{"R": 1, "r/x.y": 1, "w/a/b": 2, "ä[1]?": 3, "ä1x": 0, "xr": 0, "w": 0} {
		for right := Read; right <= Admin; right++ {
			require.Equal(t, int(right) < rights, p.May(right, table), "%v on %s", right, table)
		}
	}
	require.False(t, (*Principal)(nil).May(Read, "r"))
	require.False(t, p.MayMonitor())
}

func TestPatternsAgreeWithRegularExpressions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, name := rapid.StringMatching(`[ab*]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab]{0,6}`).Draw(t, "name")
		want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(name)
		require.Equal(t, want, matches(pattern, name))
	})
}

func TestTokenIn(t *testing.T) {
	for _, user := range []string{"", "a", "ab", "a:b"} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawStdEncoding} {
			require.Equal(t, "secret", TokenIn([]string{"Basic " + encoding.EncodeToString([]byte(user+":secret"))}))
		}
	}
	require.Equal(t, "secret", TokenIn([]string{"Digest x", " bearer  secret "}))
	for _, header := range []string{"", "secret", "Bearer", "Basic ?"} {
		require.Empty(t, TokenIn([]string{header}))
	}
}

func TestKeyring(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	server, command := NewKeyring(dir), NewKeyring(dir)
	caller, err := server.Authenticate("anything")
	require.NoError(t, err)
	require.Same(t, Owner, caller)

	create := func() (secret string, p *Principal) {
		secret, err := command.Create(t.Context(), "etl", Grants{Write: []string{"t"}})
		require.NoError(t, err)
		p, err = server.Authenticate(secret)
		require.NoError(t, err)
		return secret, p
	}
	refused := func(k *Keyring, secrets ...string) {
		t.Helper()
		for _, secret := range secrets {
			_, err := k.Authenticate(secret)
			require.ErrorIs(t, err, fault.ErrUnauthenticated)
		}
	}
	first, p := create()
	second, _ := create()
	stored, err := os.ReadFile(filepath.Join(dir, fileOf(p.ID)))
	require.NoError(t, err)
	require.NotContains(t, string(stored), strings.TrimPrefix(first, tokenPrefix))
	refused(server, "", first+"x", p.ID, digest(first))

	revoked, err := command.Revoke(t.Context(), p.ID)
	require.NoError(t, err)
	require.Len(t, revoked, 1)
	refused(server, first)
	_, err = server.Authenticate(second)
	require.NoError(t, err)
	_, err = command.Revoke(t.Context(), "elt")
	require.ErrorContains(t, err, `did you mean "etl"`)

	_, err = command.Revoke(t.Context(), "etl")
	require.NoError(t, err)
	refused(NewKeyring(dir), second, "")
	require.NoError(t, os.RemoveAll(filepath.Join(dir, folder)))
	refused(server, second, "")
}

func TestADamagedTokenGrantsNothingAndBlocksNoOther(t *testing.T) {
	dir := t.TempDir()
	k := NewKeyring(dir)
	for _, content := range []string{"", "{}", "null", `{"format": 1, "admin": ["*"]`} {
		damaged, err := k.Create(t.Context(), "damaged", Grants{Monitor: true})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, fileOf(digest(damaged)[:idDigits])), []byte(content), 0o600))
		_, err = k.Authenticate(damaged)
		require.ErrorIs(t, err, fault.ErrCorrupt)
	}
	_, err := k.Create(t.Context(), "whole", Grants{Monitor: true})
	require.NoError(t, err)
	revoked, err := k.Revoke(t.Context(), "whole")
	require.ErrorIs(t, err, fault.ErrCorrupt)
	require.Len(t, revoked, 1)
}

func TestABadTokenIsNotMade(t *testing.T) {
	k, all := NewKeyring(t.TempDir()), Grants{Read: []string{"*"}}
	for name, grants := range map[string]Grants{"": all, "a\x00b": all, "none": {}, "empty": {Read: []string{""}}, "spaced": {Read: []string{"a", " b"}}} {
		_, err := k.Create(t.Context(), name, grants)
		require.ErrorIs(t, err, fault.ErrInvalid)
	}
	require.False(t, k.Required())
}

func BenchmarkAuthenticate(b *testing.B) {
	k := NewKeyring(b.TempDir())
	secret, err := k.Create(b.Context(), "etl", Grants{Write: []string{"sales_*"}})
	for err == nil && b.Loop() {
		_, err = k.Authenticate(secret)
	}
	require.NoError(b, err)
}
