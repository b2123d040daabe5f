package manifest

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/snapshot"
)

// Numbers in keys are fixed-width hex, so that keys sort by them.
var (
	identityKey    = []byte("identity")
	positionKey    = []byte("position")
	tokensKey      = []byte("tokens")
	recoveryKey    = []byte("recovery")
	loadingKey     = []byte("loading")
	headPrefix     = []byte("head/")
	versionsPrefix = []byte("version/")
	erasingPrefix  = []byte("erasing/")
)

const (
	hexDigits       = "0123456789abcdef"
	numberWidth     = 16
	summaryPart     = "summary"
	editsPart       = "next"
	snapshotPart    = "snapshot"
	placeholderPart = "~"
)

func headKey(table snapshot.TableID) []byte { return fmt.Appendf(nil, "%s%016x", headPrefix, table) }

// erasingKey says that Badger's files may still hold something of a dropped table.
func erasingKey(table snapshot.TableID) []byte {
	return fmt.Appendf(nil, "%s%016x", erasingPrefix, table)
}

func receiptKey(id string) []byte { return []byte("receipt/" + id) }

func tablePrefix(table snapshot.TableID) []byte {
	return fmt.Appendf(nil, "%s%016x/", versionsPrefix, table)
}

// versionKey names a part of what is stored about a version. The edits from version 4 to 5 are stored under 4.
// They describe rows that 5 may have removed, so they must go when 4 is forgotten.
func versionKey(table snapshot.TableID, version int64, part string) []byte {
	return fmt.Appendf(tablePrefix(table), "%016x/%s", version, part)
}

func checkpointPrefix(table snapshot.TableID) []byte {
	return fmt.Appendf(nil, "checkpoint/%016x/", table)
}

// checkpointKey is written last, and says that all pieces of a version's checkpoint are stored.
func checkpointKey(table snapshot.TableID, version int64) []byte {
	return fmt.Appendf(checkpointPrefix(table), "%016x", version)
}

// numberAfter returns the number that follows prefix in key.
func numberAfter(prefix, key []byte) uint64 {
	digits := key[len(prefix):]
	n, _ := strconv.ParseUint(string(digits[:min(len(digits), numberWidth)]), 16, 64)
	return n
}

// prefixesBelow returns prefixes that together cover exactly the table's versions below version. For 0x21 they end
// in 0, 1 and 20.
func prefixesBelow(table snapshot.TableID, version int64) (prefixes [][]byte) {
	digits := fmt.Sprintf("%016x", version)
	for i := range digits {
		for _, lower := range hexDigits[:strings.IndexByte(hexDigits, digits[i])] {
			prefixes = append(prefixes, fmt.Appendf(tablePrefix(table), "%s%c", digits[:i], lower))
		}
	}
	return prefixes
}

// items yields the entries under a prefix, starting at the key from, or at the first if that is nil.
func items(txn *badger.Txn, prefix, from []byte) iter.Seq[*badger.Item] {
	return func(yield func(*badger.Item) bool) {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
		defer it.Close()
		for it.Seek(from); it.Valid() && yield(it.Item()); it.Next() {
		}
	}
}

func tablesWithVersions(txn *badger.Txn) (tables []snapshot.TableID) {
	it := txn.NewIterator(badger.IteratorOptions{Prefix: versionsPrefix})
	defer it.Close()
	for it.Rewind(); it.Valid(); {
		table := snapshot.TableID(numberAfter(versionsPrefix, it.Item().Key()))
		tables = append(tables, table)
		it.Seek(tablePrefix(table + 1))
	}
	return tables
}

// lastCheckpoint returns the latest version up to version that has a checkpoint, or 0.
func lastCheckpoint(txn *badger.Txn, table snapshot.TableID, version int64) int64 {
	prefix := checkpointPrefix(table)
	it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix, Reverse: true})
	defer it.Close()
	if it.Seek(checkpointKey(table, version)); !it.Valid() {
		return 0
	}
	return int64(numberAfter(prefix, it.Item().Key()))
}
