package txn

import (
	"context"
	"maps"
	"slices"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/predicate"
	"flightd/scan"
)

// A transaction keeps its filters until it ends. These limits bound their memory.
const (
	// maxReadSetBytes is for the filters of one transaction's scans.
	maxReadSetBytes = 4 << 20
	// readSetsShare is the part of the server's memory for those of all transactions.
	readSetsShare = 32
	// statementsShare is the part for the filters of one transaction's writes.
	statementsShare = 8
)

// readSet is what a transaction has read of one table.
type readSet struct {
	columns map[int32]column.Field
	// rows has a matcher for each scan, or just one for all rows.
	rows    []*scan.Matcher
	allRows bool
}

// Read makes the transaction depend on some columns of the rows that match a filter of this size.
// Past the limits it depends on all rows, which is safe: it can only conflict more often.
func (tt *TableTxn) Read(filter *predicate.Filter, bytes int64, fields []column.Field) {
	if tt.replaced || !tt.Txn.Explicit() {
		return
	}
	if tt.reads == nil {
		tt.reads = &readSet{columns: map[int32]column.Field{}}
		tt.checks = append(tt.checks, tt.reads.check)
	}
	for _, field := range slices.Concat(fields, filter.Fields()) {
		if !tt.reads.columns[field.ID].Ranked { // A test of order must not be forgotten.
			tt.reads.columns[field.ID] = field
		}
	}
	switch scanner := tt.Txn.Scanner; {
	case tt.reads.allRows:
	case filter != nil && tt.Txn.admitRead(bytes):
		tt.reads.rows = append(tt.reads.rows, scanner.Matcher(filter))
	default:
		tt.reads.rows, tt.reads.allRows = []*scan.Matcher{scanner.Matcher(nil)}, true
	}
}

func (s *readSet) check(ctx context.Context, c Concurrent) error {
	if c.Definition != nil {
		if err := c.CheckColumns(slices.Collect(maps.Values(s.columns))); err != nil {
			return err
		}
	}
	for _, matcher := range s.rows {
		if err := c.CheckRows(ctx, matcher); err != nil {
			return err
		}
	}
	return nil
}

func (t *Txn) admitRead(bytes int64) bool {
	if t.readBytes+bytes > maxReadSetBytes || t.allReadBytes.Load()+bytes > t.Memory.Total()/readSetsShare {
		return false
	}
	if t.readBytes == 0 {
		t.AtEnd(func() { t.allReadBytes.Add(-t.readBytes) })
	}
	t.readBytes += bytes
	t.allReadBytes.Add(bytes)
	return true
}

// AdmitWrite counts the filter of a write, which a transaction runs again when it commits.
func (t *Txn) AdmitWrite(bytes int64) error {
	if t.Explicit() && t.writeBytes > t.Memory.Total()/statementsShare {
		return fault.Exhausted("the filters of the transaction's writes fill 1/%d of the server's --memory, which is their limit; "+
			"commit it and begin another", statementsShare)
	}
	t.writeBytes += bytes
	return nil
}
