package table

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"flightd/internal/expr"
	"flightd/internal/fault"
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

// filterBytes is about the memory of a bound filter, which follows the length of its text.
func filterBytes(text string, params []json.RawMessage) int64 {
	length := len(text)
	for _, param := range params {
		length += len(param) + 1
	}
	return 512 + 16*int64(length)
}

// readSet is what a transaction has read of one table.
type readSet struct {
	columns map[int32]expr.Field
	// rows has a matcher for each scan, or just one for all rows.
	rows    []*scan.Matcher
	allRows bool
}

// read makes the transaction depend on some columns of the rows that match a filter of this size.
// Past the limits it depends on all rows, which is safe: it can only conflict more often.
func (d *draft) read(filter *expr.Filter, bytes int64, fields []expr.Field) {
	if d.replaced {
		return
	}
	if d.reads == nil {
		d.reads = &readSet{columns: map[int32]expr.Field{}}
		d.guards = append(d.guards, d.reads.check)
	}
	for _, field := range slices.Concat(fields, filter.Fields()) {
		d.reads.columns[field.ID] = field
	}
	switch scanner := d.job.db.scanner; {
	case d.reads.allRows:
	case filter != nil && d.job.admitRead(bytes):
		d.reads.rows = append(d.reads.rows, scanner.Matcher(filter))
	default:
		d.reads.rows, d.reads.allRows = []*scan.Matcher{scanner.Matcher(nil)}, true
	}
}

func (s *readSet) check(ctx context.Context, r rival) error {
	if r.Definition != nil {
		if err := r.keepsColumns(slices.Collect(maps.Values(s.columns))); err != nil {
			return err
		}
	}
	for _, matcher := range s.rows {
		if err := r.keepsRows(ctx, matcher); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) admitRead(bytes int64) bool {
	if j.readBytes+bytes > maxReadSetBytes || j.db.readBytes.Load()+bytes > j.db.options.MemoryBytes/readSetsShare {
		return false
	}
	if j.readBytes == 0 {
		j.atEnd(func() { j.db.readBytes.Add(-j.readBytes) })
	}
	j.readBytes += bytes
	j.db.readBytes.Add(bytes)
	return true
}

// admitWrite counts the filter of a write, which a transaction runs again when it commits.
func (j *job) admitWrite(bytes int64) error {
	if j.explicit && j.writeBytes > j.db.options.MemoryBytes/statementsShare {
		return fault.Exhausted("the filters of the transaction's writes fill 1/%d of the server's --memory, which is their limit; "+
			"commit it and begin another", statementsShare)
	}
	j.writeBytes += bytes
	return nil
}
