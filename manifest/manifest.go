// Package manifest keeps every table's versions in Badger and swaps their heads atomically.
// It is the only code that knows Badger. docs/format.md describes what it stores.
package manifest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/snapshot"
	"flightd/internal/space"
)

// Manifest is safe for concurrent use. One process at a time may open its folder.
type Manifest struct {
	dir     string
	db      *badger.DB
	options Options
	catalog atomic.Pointer[Catalog]

	// writing is held for every write to db, and protects identity.
	writing  sync.Mutex
	identity Identity
	recovery recovery

	queue queue
	pins  pins
	// watched holds the channels of Superseded. The lock of pins protects it.
	watched map[snapshot.TableID]chan struct{}

	// checkpointing is held while checkpoints are written or removed. Lock it before writing.
	checkpointing sync.Mutex
	// erasing is read-locked by reads of versions that no pin holds, because Badger's DropPrefix removes keys even
	// from open transactions. Lock it before writing.
	erasing    sync.RWMutex
	background sync.WaitGroup
}

// Options configures a Manifest. The zero value works.
type Options struct {
	// Reserve is a file on the manifest's disk, which is shrunk to make room when that is full.
	Reserve space.Reserve
	// AroundWrite lets tests inject faults. If set, it is called for each batch of commits, and may fail before or
	// after it calls write.
	AroundWrite func(write func() error) error
}

// Identity ties a manifest to the store of its data files.
type Identity struct {
	Name string `cbor:"1,keyasint"`
	// IDLimit is above every table and file id that was ever handed out.
	IDLimit uint64 `cbor:"2,keyasint"`
	// Token is random for each lease. It tells apart two copies of a manifest that leased the same ids.
	Token string `cbor:"3,keyasint"`
	// StoredLease is the last lease whose lease file is known to be in the store, and Store is the store's location
	// at that time.
	StoredLease uint64 `cbor:"4,keyasint"`
	Store       string `cbor:"5,keyasint"`
}

// Open loads the manifest in dir, or starts an empty one.
func Open(dir string, opts Options) (*Manifest, error) {
	m := &Manifest{dir: dir, options: opts, pins: newPins(), watched: map[snapshot.TableID]chan struct{}{}}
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
	if err := m.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("read the manifest in %s: %w", dir, err), m.db.Close())
	}
	m.RefillReserve()
	return m, nil
}

func (m *Manifest) load() error {
	m.identity = Identity{Name: rand.Text(), IDLimit: 1}
	catalog := Catalog{}
	err := m.db.View(func(txn *badger.Txn) error {
		if err := get(txn, identityKey, &m.identity); err != nil && !errors.Is(err, badger.ErrKeyNotFound) {
			return err
		}
		if err := get(txn, recoveryKey, &m.recovery); err != nil && !errors.Is(err, badger.ErrKeyNotFound) {
			return err
		}
		live := map[snapshot.TableID]bool{}
		for item := range items(txn, headPrefix, nil) {
			var h head
			if err := get(txn, item.KeyCopy(nil), &h); err != nil {
				return err
			}
			table, err := loadTable(txn, h, h.Version)
			if err == nil {
				table.Indexes, err = loadIndexes(txn, h)
			}
			if err != nil {
				return fmt.Errorf("table %q: %w", h.Name, err)
			}
			catalog = catalog.with(table.withHorizon(h.Horizon))
			live[h.Table] = true
		}
		for _, id := range tablesWithVersions(txn) {
			if !live[id] {
				m.pins.dropped[id] = 0
			}
		}
		for item := range items(txn, erasingPrefix, nil) {
			m.pins.dropped[snapshot.TableID(numberAfter(erasingPrefix, item.Key()))] = 0
		}
		return nil
	})
	m.catalog.Store(&catalog)
	return err
}

// Close waits for checkpoints and closes Badger. No other call may be under way.
func (m *Manifest) Close() error {
	m.background.Wait()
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

// Identity returns the manifest's name and lease.
func (m *Manifest) Identity() Identity {
	m.writing.Lock()
	defer m.writing.Unlock()
	return m.identity
}

// Lease durably reserves the count ids below the returned IDLimit.
func (m *Manifest) Lease(count uint64) (Identity, error) {
	return m.changeIdentity(func(i *Identity) { i.IDLimit, i.Token = i.IDLimit+count, rand.Text() })
}

// RecordLease durably notes that the store at this location has the lease file of the latest lease.
func (m *Manifest) RecordLease(store string) error {
	_, err := m.changeIdentity(func(i *Identity) { i.StoredLease, i.Store = i.IDLimit, store })
	return err
}

func (m *Manifest) changeIdentity(change func(*Identity)) (Identity, error) {
	m.writing.Lock()
	defer m.writing.Unlock()
	change(&m.identity)
	return m.identity, m.put(identityKey, m.identity)
}
