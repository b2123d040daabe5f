package manifest

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/fault"
)

// A Badger transaction holds about 15% of a memtable. If a batch is larger than maxBatchBytes, its records are
// written first, and the transaction only swaps the heads.
const (
	maxBatchBytes      = 256 << 10
	entryOverheadBytes = 128
)

// batch is a group commit: the commits that share one synced Badger transaction.
type batch struct {
	catalog Catalog
	swaps   []swap
	// records cannot be read until a head names their version, so they may be written early.
	records     []*badger.Entry
	receipts    []*badger.Entry
	checkpoints []*Table
	bytes       int64
}

// swap replaces a table's head. A nil to drops the table.
type swap struct{ from, to *Table }

func (b *batch) addRecord(key []byte, value any) (int64, error) {
	pieces, size, err := entries(key, value)
	b.records = append(b.records, pieces...)
	b.bytes += size + entryOverheadBytes
	return size, err
}

// addExpiring adds a record that lasts as long as a receipt.
func (b *batch) addExpiring(key []byte, value any) error {
	pieces, size, err := entries(key, value)
	for _, piece := range pieces {
		b.receipts = append(b.receipts, piece.WithTTL(ReceiptLifetime))
	}
	b.bytes += size + entryOverheadBytes
	return err
}

func (b *batch) holdsReceipt(id string) bool {
	key := receiptKey(id)
	return slices.ContainsFunc(b.receipts, func(e *badger.Entry) bool { return slices.Equal(e.Key, key) })
}

func (b *batch) join(part *batch) {
	b.catalog = part.catalog
	b.swaps = append(b.swaps, part.swaps...)
	b.records = append(b.records, part.records...)
	b.receipts = append(b.receipts, part.receipts...)
	b.checkpoints = append(b.checkpoints, part.checkpoints...)
	b.bytes += part.bytes
}

// queue holds the requests that wait for the next batch.
type queue struct {
	sync.Mutex
	waiting []*request
	busy    bool
}

type request struct {
	// prepare returns what the request adds to a batch. It must not change the batch itself, so that a request
	// that fails leaves nothing in it.
	prepare func(*batch) (*batch, error)
	done    chan error
}

// submit queues a request, and returns once the batch that holds it is written.
func (m *Manifest) submit(prepare func(*batch) (*batch, error)) error {
	r := &request{prepare: prepare, done: make(chan error, 1)}
	m.queue.Lock()
	m.queue.waiting = append(m.queue.waiting, r)
	if !m.queue.busy {
		m.queue.busy = true
		m.background.Go(m.drain)
	}
	m.queue.Unlock()
	return <-r.done
}

// drain commits batches until none waits. At most one runs at a time.
func (m *Manifest) drain() {
	var requests []*request
	for {
		m.queue.Lock()
		requests = append(requests, m.queue.waiting...)
		m.queue.waiting = nil
		m.queue.busy = len(requests) > 0
		m.queue.Unlock()
		if len(requests) == 0 {
			return
		}
		requests = m.commitBatch(requests)
	}
}

// commitBatch answers the requests that fit one batch, and returns the rest.
func (m *Manifest) commitBatch(requests []*request) []*request {
	b := &batch{catalog: m.Catalog()}
	var errs []error
	for _, r := range requests {
		if errs = append(errs, b.take(r)); b.bytes > maxBatchBytes {
			break
		}
	}
	err := m.write(b)
	for i, failure := range errs {
		if failure == nil {
			failure = err
		}
		requests[i].done <- failure
	}
	return requests[len(errs):]
}

func (b *batch) take(r *request) (err error) {
	defer fault.Recover(&err)
	part, err := r.prepare(b)
	if err == nil {
		b.join(part)
	}
	return err
}

func (m *Manifest) write(b *batch) error {
	if len(b.swaps)+len(b.records)+len(b.receipts) == 0 {
		return nil
	}
	m.writing.Lock()
	defer m.writing.Unlock()
	if err := m.makeRoom(b.bytes); err != nil {
		return err
	}
	applied := false
	write := func() error {
		if b.bytes > maxBatchBytes {
			if err := m.writeAll(b.records); err != nil {
				return err
			}
			b.records = nil
		}
		err := m.db.Update(b.swapHeads)
		applied = err == nil
		return err
	}
	var err error
	if m.options.AroundWrite != nil {
		err = m.options.AroundWrite(write)
	} else {
		err = write()
	}
	if applied {
		m.publish(b)
	}
	if errors.Is(err, badger.ErrTxnTooBig) {
		return fault.Exhausted("the commit has too many tables or request ids; split the transaction")
	} else if err != nil {
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	return nil
}

// swapHeads writes the batch. It is the optimistic version check: each stored head must be the version that its
// commit built on.
func (b *batch) swapHeads(txn *badger.Txn) error {
	for _, s := range b.swaps {
		key := headKey(s.from.Table)
		var stored head
		if err := get(txn, key, &stored); err != nil && !errors.Is(err, badger.ErrKeyNotFound) {
			return err
		}
		if stored.Version != s.from.Version {
			return fmt.Errorf("table %q is at version %d on disk but %d in memory; restart the server",
				s.from.Name, stored.Version, s.from.Version)
		}
		if err := setHead(txn, key, s.to); err != nil {
			return err
		}
	}
	for _, entry := range slices.Concat(b.records, b.receipts) {
		if err := txn.SetEntry(entry); err != nil {
			return err
		}
	}
	return nil
}

func setHead(txn *badger.Txn, key []byte, table *Table) error {
	if table == nil {
		return txn.Delete(key)
	}
	value, err := encode(table.head())
	if err != nil {
		return err
	}
	return txn.Set(key, value)
}

// publish shows a written batch to readers, and starts the checkpoints that are due.
func (m *Manifest) publish(b *batch) {
	m.pins.Lock()
	m.catalog.Store(&b.catalog)
	for _, s := range b.swaps {
		if m.wake(s.from.Table); s.to == nil {
			m.pins.dropped[s.from.Table] = s.from.Version + 1
		}
	}
	m.pins.Unlock()
	for _, table := range b.checkpoints {
		m.background.Go(func() { m.checkpointOrLog(table) })
	}
}
