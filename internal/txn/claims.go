package txn

import (
	"context"
	"errors"
	"slices"
	"sync"

	"flightd/internal/changes"
	"flightd/internal/fault"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/value"
)

// An explicit transaction commits as if it had come before the deletes of expired rows. That is wrong if a write
// since then would have changed the same rows, had they still been there. The history cannot show that, so the
// manager logs what each write claims, and the transaction takes the expired rows that match as removed by that write.

// A Claim describes the rows that a statement updates or deletes, where they exist. The zero Claim is for all rows.
type Claim struct {
	Filter *predicate.Filter
	// Partitions, if set, limits the claim to their files.
	Partitions map[value.Key]bool
	// Bytes is the memory of the filter beyond what AdmitWrite has counted.
	Bytes int64
}

// claimant is one commit's claims on a table.
type claimant struct {
	// version is the one that the write was applied to.
	version int64
	table   snapshot.TableID
	claims  []Claim
	bytes   int64
}

// claimLog holds the recent claims on the tables whose rows expire.
type claimLog struct {
	mu      sync.Mutex
	entries []claimant
	bytes   int64
	tables  map[snapshot.TableID]tableClaims
}

type tableClaims struct {
	// count is the number of entries that the table has ever had, and dropped the version of the last to be dropped.
	count, dropped int64
}

// watches reports whether an open transaction may have rows of the table that have expired.
func (l *claimLog) watches(table *snapshot.Snapshot) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, watched := l.tables[table.Table]
	if !watched && table.Exists() && table.Properties.ExpireWhere != "" {
		l.tables[table.Table], watched = tableClaims{}, true
	}
	return watched
}

func (l *claimLog) add(c claimant) {
	l.mu.Lock()
	defer l.mu.Unlock()
	table := l.tables[c.table]
	table.count++
	l.tables[c.table], l.entries, l.bytes = table, append(l.entries, c), l.bytes+c.bytes
}

// trim drops the oldest entries while the log is over its limit, or they are of no use.
func (l *claimLog) trim(limit int64, useless func(claimant) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.entries) > 0 && (l.bytes > limit || useless(l.entries[0])) {
		c := l.entries[0]
		if table, watched := l.tables[c.table]; watched {
			l.tables[c.table] = tableClaims{table.count, c.version}
		}
		l.entries[0], l.entries, l.bytes = claimant{}, l.entries[1:], l.bytes-c.bytes
	}
}

func (l *claimLog) forget(table snapshot.TableID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.tables, table)
}

func (l *claimLog) count(table snapshot.TableID) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tables[table].count
}

// after returns the entries of a table that came after a version. One for all rows stands in for those that were dropped.
func (l *claimLog) after(table snapshot.TableID, version int64) []claimant {
	l.mu.Lock()
	defer l.mu.Unlock()
	dropped := claimant{version: l.tables[table].dropped, table: table, claims: []Claim{{}}}
	return slices.DeleteFunc(append([]claimant{dropped}, l.entries...), func(c claimant) bool {
		return c.table != table || c.version <= version
	})
}

// trimClaims keeps the log within its share of memory, and empties it while no other transaction is open.
func (t *Txn) trimClaims() {
	heads := t.Manifest.Catalog() // A transaction that begins after the count sees at least these versions.
	others := t.open.Load()
	if t.Explicit() {
		others--
	}
	t.claims.trim(t.Memory.Total()/readSetsShare, func(c claimant) bool {
		head := heads.ByID(c.table)
		return head == nil || others == 0 && c.version <= head.Version
	})
}

// gatherClaims readies the entry that the commit adds to the log.
func (tt *TableTxn) gatherClaims(ctx context.Context) error {
	const entryBytes, partitionBytes = 256, 64
	if tt.claimant.claims = nil; !tt.Txn.claims.watches(tt.base) {
		return nil
	}
	c := claimant{table: tt.base.Table, bytes: entryBytes + tt.Txn.writeBytes}
	for _, s := range tt.statements {
		if s.Reset != nil || c.bytes > tt.Txn.Memory.Total()/readSetsShare {
			c.claims, c.bytes = []Claim{{}}, entryBytes
			break
		} else if s.Claims == nil {
			continue
		}
		claims, err := s.Claims(ctx)
		if err != nil {
			return err
		}
		for _, claim := range claims {
			c.claims, c.bytes = append(c.claims, claim), c.bytes+claim.Bytes+partitionBytes*int64(len(claim.Partitions))
		}
	}
	tt.claimant = c
	return nil
}

// logClaims runs in the manifest's queue, so each later commit finds the entry, even if this write makes no version.
func (tt *TableTxn) logClaims() {
	if tt.claimant.claims != nil {
		tt.claimant.version = tt.base.Version
		tt.Txn.claims.add(tt.claimant)
	}
}

// missesClaims reports whether the log has entries that the checks have yet to see.
func (tt *TableTxn) missesClaims() bool {
	return tt.Txn.Explicit() && tt.start != nil && len(tt.checks) > 0 && tt.start.Snapshot != tt.base &&
		tt.claimsSeen != tt.Txn.claims.count(tt.start.Table)
}

// validateClaims runs the checks on the rows that expired up to a version, and that a write then claimed.
func (tt *TableTxn) validateClaims(ctx context.Context, to int64) error {
	t := tt.Txn
	if !t.Explicit() || tt.start == nil || len(tt.checks) == 0 {
		return nil
	}
	tt.claimsSeen = t.claims.count(tt.start.Table)
	entries := t.claims.after(tt.start.Table, tt.start.Version)
	if len(entries) == 0 {
		return nil
	}
	return changes.Between(t.Manifest, tt.start.Snapshot, to, func(expired changes.Change) error {
		if !expired.Expires() {
			return nil
		}
		for _, entry := range entries {
			if entry.version < expired.Version {
				continue
			}
			for _, claim := range entry.claims {
				if err := tt.validateClaim(ctx, expired, claim); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (tt *TableTxn) validateClaim(ctx context.Context, expired changes.Change, claim Claim) error {
	files := slices.DeleteFunc(expired.Removed(), func(f *snapshot.File) bool {
		return claim.Partitions != nil && !claim.Partitions[f.Partition]
	})
	matches, err := tt.Txn.Scanner.Matcher(claim.Filter).Match(ctx, slices.Values(files))
	switch {
	case errors.Is(err, fault.ErrInvalid): // The filter fails on some row, so any may be claimed.
	case err != nil || len(matches) == 0:
		return err
	default:
		expired.Remove, expired.Delete = nil, matches
	}
	expired.Background = false
	return Concurrent{Change: expired, claimed: true}.run(ctx, tt.checks)
}
