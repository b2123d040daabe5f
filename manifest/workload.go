package manifest

import (
	"errors"
	"fmt"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/snapshot"
	"flightd/internal/space"
	"flightd/internal/workload"
)

func workloadKey(table snapshot.TableID) []byte { return fmt.Appendf(nil, "workload/%016x", table) }

// Workload returns the stored summary of a table's filters, or nil.
func (m *Manifest) Workload(table snapshot.TableID) (summary *workload.Summary, err error) {
	err = m.view(func(txn *badger.Txn) error { return get(txn, workloadKey(table), &summary) })
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	}
	return summary, err
}

// SetWorkloads durably replaces the summaries of some tables, and ignores those that are dropped. It makes no version.
func (m *Manifest) SetWorkloads(summaries map[snapshot.TableID]*workload.Summary) error {
	return m.submit(func(b *batch) (*batch, error) {
		part := &batch{catalog: b.catalog}
		for table, summary := range summaries {
			if b.catalog.ByID(table) == nil {
				continue
			}
			if _, err := part.addRecord(workloadKey(table), summary); err != nil {
				return nil, err
			}
		}
		return part, space.Require(m.dir, part.bytes)
	})
}
