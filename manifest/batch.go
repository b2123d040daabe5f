package manifest

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/commitlog"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// A Badger transaction holds about 15% of a memtable. If a batch is larger than maxBatchBytes, its records are
// written first, and the transaction only swaps the heads.
const (
	maxBatchBytes      = 256 << 10
	entryOverheadBytes = 128
)

// batch is a group commit: the commits that share one entry of the log, and one synced Badger transaction.
type batch struct {
	catalog Catalog
	// term is the one in which the catalog was read.
	term  *term
	swaps []swap
	// records cannot be read until a head names their version, so they may be written early.
	records     []mutation
	receipts    []mutation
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
		piece.ExpiresAt = uint64(time.Now().Add(ReceiptLifetime).Unix())
		b.receipts = append(b.receipts, piece)
	}
	b.bytes += size + entryOverheadBytes
	return err
}

func (b *batch) holdsReceipt(id string) bool {
	key := receiptKey(id)
	return slices.ContainsFunc(b.receipts, func(c mutation) bool { return slices.Equal(c.Key, key) })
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
	m.writing.Lock()
	unsettled := m.settle()
	b := &batch{catalog: m.Catalog(), term: m.term.Load()}
	m.writing.Unlock()
	var errs []error
	for _, r := range requests {
		if errs = append(errs, b.take(r)); b.bytes > maxBatchBytes {
			break
		}
	}
	// A batch with nothing to store succeeds though the store is away, as for an OPTIMIZE that has committed its bins.
	var err error
	if len(b.swaps)+len(b.records)+len(b.receipts) > 0 {
		if err = unsettled; err == nil {
			err = m.commit(b)
		}
	}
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

func (m *Manifest) commit(b *batch) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	if b.term != m.term.Load() {
		return commitlog.ErrNotPrimary
	} else if m.options.AroundWrite == nil {
		return m.write(b)
	} else if err := m.options.AroundWrite(len(b.swaps), func() error { return m.write(b) }); err != nil {
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	return nil
}

// mutations returns the batch's changes: some that may be written early, and those of its Badger transaction.
func (b *batch) mutations() (early, last []mutation, err error) {
	if b.bytes > 0 && b.bytes <= maxBatchBytes {
		last = slices.Clip(b.records)
	} else {
		early = b.records
	}
	last = append(last, b.receipts...)
	for _, s := range b.swaps {
		change := mutation{Key: headKey(s.from.Table), Kind: deleteKey}
		if s.to != nil {
			if change.Value, err = encode(s.to.head()); err != nil {
				return nil, nil, err
			}
			change.Kind = setKey
		}
		last = append(last, change)
	}
	return early, last, nil
}

// checkHeads is the optimistic version check: each stored head must be the version that the batch built on.
func (b *batch) checkHeads(txn *badger.Txn) error {
	checked := map[snapshot.TableID]bool{}
	for _, s := range b.swaps {
		if checked[s.from.Table] {
			continue
		}
		checked[s.from.Table] = true
		var stored head
		if err := getIfAny(txn, headKey(s.from.Table), &stored); err != nil {
			return err
		} else if stored.Version != s.from.Version {
			return fmt.Errorf("table %q is at version %d on disk but %d in memory; restart the server",
				s.from.Name, stored.Version, s.from.Version)
		}
	}
	return nil
}

// publish shows a written batch to readers, and starts the checkpoints that are due.
func (m *Manifest) publish(b *batch) {
	if len(b.swaps) == 0 {
		return
	}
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
