package manifest

import (
	"errors"
	"fmt"
	"time"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/snapshot"
)

// ReceiptLifetime is how long a request id is remembered.
const ReceiptLifetime = 7 * 24 * time.Hour

// Receipt remembers the outcome of a request.
type Receipt struct {
	ID      string `cbor:"-"`
	Digest  []byte `cbor:"1,keyasint"`
	Outcome []byte `cbor:"2,keyasint"`
	// Table, if set, is the one that the request wrote. Dropping it frees the id. In formats 1 and 2, key 4 held its name.
	Table snapshot.TableID `cbor:"3,keyasint,omitempty"`
}

// Receipt returns the receipt with this id. One whose table is dropped counts as not found.
func (m *Manifest) Receipt(catalog Catalog, id string) (receipt Receipt, found bool, err error) {
	err = m.view(func(txn *badger.Txn) error { return get(txn, receiptKey(id), &receipt) })
	if errors.Is(err, badger.ErrKeyNotFound) {
		return receipt, false, nil
	}
	return receipt, err == nil && (receipt.Table == 0 || catalog.ByID(receipt.Table) != nil), err
}

// Reset is a commit that replaced all of a table's rows: a truncate, an overwrite or a restore. It is kept as long
// as a receipt, so a repeated request can always learn that its rows were removed.
type Reset struct {
	CommitRef `cbor:"1,keyasint"`
	// RestoredVersion is the one whose rows a restore brought back, or else 0.
	RestoredVersion int64 `cbor:"2,keyasint,omitempty"`
}

var resetsPrefix = []byte("reset/")

func resetPrefix(table snapshot.TableID) []byte {
	return fmt.Appendf(nil, "%s%016x/", resetsPrefix, table)
}

func resetKey(table snapshot.TableID, version int64) []byte {
	return fmt.Appendf(resetPrefix(table), "%016x", version)
}

// UndoneBy returns the reset that undid the commit of version written, as seen from version at, or nil if none
// did. It follows restores: if 5 truncates and 6 restores 4, then 3 is undone at 5 but not at 6.
func (m *Manifest) UndoneBy(table snapshot.TableID, written, at int64) (found *Reset, err error) {
	err = m.view(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: resetPrefix(table), Reverse: true})
		defer it.Close()
		for it.Seek(resetKey(table, at)); it.Valid(); {
			var reset Reset
			if err := get(txn, it.Item().KeyCopy(nil), &reset); err != nil || reset.Version <= written {
				return err
			}
			if reset.RestoredVersion < written {
				found = &reset
				break
			}
			it.Seek(resetKey(table, reset.RestoredVersion))
		}
		return nil
	})
	return found, err
}
