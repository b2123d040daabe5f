package manifest

import "github.com/dgraph-io/badger/v4"

// Tokens returns what SetTokens stored, or nil.
func (m *Manifest) Tokens() (tokens map[string][]byte, err error) {
	err = m.view(func(txn *badger.Txn) error { return getIfAny(txn, tokensKey, &tokens) })
	return tokens, err
}

// SetTokens stores a copy of a keyring, so that the log carries it to other data folders.
func (m *Manifest) SetTokens(tokens map[string][]byte) error { return m.put(tokensKey, tokens) }
