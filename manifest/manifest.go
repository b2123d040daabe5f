// Package manifest keeps every table's versions in Badger and swaps their heads atomically.
// It is the only code that knows Badger. docs/format.md describes what it stores.
//
// A manifest may have a log in a store. Each write then goes to the log before Badger, and other manifests follow
// by applying the same changes.
package manifest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/commitlog"
	"flightd/internal/snapshot"
	"flightd/internal/space"
)

// Manifest is safe for concurrent use. One process at a time may open its folder.
type Manifest struct {
	dir     string
	db      *badger.DB
	options Options
	catalog atomic.Pointer[Catalog]

	// writing is held for every write to db or to the log.
	writing  sync.Mutex
	identity atomic.Pointer[Identity]
	recovery atomic.Pointer[recovery]
	position atomic.Pointer[commitlog.Position]
	// written, if set, is called after each write.
	written func(commitlog.Position)

	log commitlog.Log
	// partial is set while Badger holds only some of a checkpoint, and caughtUp once the manifest has found its log in
	// the store and read it to the end. writing protects both.
	partial, caughtUp bool
	// term is nil until the first TakeOver. firstID is below no id that was handed out since the last.
	term    atomic.Pointer[term]
	firstID atomic.Uint64
	// Lock ids before writing.
	ids ids

	queue queue
	pins  pins
	// watched holds the channels of Superseded. The lock of pins protects it.
	watched map[snapshot.TableID]chan struct{}

	// checkpointing is held while tables' checkpoints are written or removed. Lock it before copying.
	checkpointing sync.Mutex
	// copying is held while Badger is copied to the log's checkpoint, and by all that erases keys, because Badger's
	// DropPrefix and DropAll remove keys even from open transactions. Lock it before writing.
	copying sync.Mutex
	// erasing does the same for short reads, which read-lock it. Lock it after writing.
	erasing    sync.RWMutex
	background sync.WaitGroup
}

// Options configures a Manifest. The zero value works.
type Options struct {
	// Reserve is a file on the manifest's disk, which is shrunk to make room when that is full.
	Reserve space.Reserve
	// AroundWrite lets tests inject faults. If set, it is called for each batch, with the number of heads that
	// this changes. It may fail before or after it calls write.
	AroundWrite func(heads int, write func() error) error
}

// stepDownTime bounds how long Close waits for the store.
const stepDownTime = 5 * time.Second

// Open loads the manifest in dir, or starts an empty one.
func Open(dir string, opts Options) (*Manifest, error) {
	m := &Manifest{dir: dir, options: opts, pins: newPins(), watched: map[snapshot.TableID]chan struct{}{}}
	m.catalog.Store(&Catalog{})
	m.identity.Store(&Identity{Name: rand.Text(), IDLimit: firstIDLimit})
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = m.makeRoom(0)
	}
	if err == nil {
		m.db, err = openBadger(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open the manifest in %s: %w", dir, err)
	}
	if err = m.discardPartialLoad(); err == nil {
		err = m.load()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read the manifest in %s: %w", dir, err), m.db.Close())
	}
	m.RefillReserve()
	return m, nil
}

// discardPartialLoad empties a Badger that a crash left half filled.
func (m *Manifest) discardPartialLoad() error {
	err := m.db.View(func(txn *badger.Txn) error {
		_, err := txn.Get(loadingKey)
		return err
	})
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return m.db.DropAll()
}

// Close waits for checkpoints, steps down and closes Badger. No other call may be under way.
func (m *Manifest) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), stepDownTime)
	defer cancel()
	if t := m.term.Load(); t != nil {
		defer context.AfterFunc(ctx, t.end)()
	}
	m.background.Wait()
	if err := m.StepDown(ctx); err != nil {
		slog.Warn("the log does not say that this server has stopped, so another will wait for its silence", "error", err)
	}
	if err := m.makeRoom(0); err != nil {
		return fmt.Errorf("leave the manifest's log to the next start: %w", err)
	}
	defer m.refill(0)
	return m.db.Close()
}

// Dir returns the manifest's folder.
func (m *Manifest) Dir() string { return m.dir }

// Catalog returns every table's latest durable version. To read their files, use Pin.
func (m *Manifest) Catalog() Catalog { return *m.catalog.Load() }
