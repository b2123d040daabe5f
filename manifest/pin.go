package manifest

import (
	"math"
	"sync"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// unpinned is above every version. It stands for the oldest pinned version of a table that has none.
const unpinned = math.MaxInt64

// Pin keeps a version, all later ones, and their files from being forgotten until Release.
type Pin struct {
	// Catalog is the heads when the pin was made.
	Catalog Catalog

	pins *pins
	// oldest returns the oldest version of a table that the pin holds.
	oldest func(Catalog, snapshot.TableID) int64
}

// pins decides which versions may be forgotten. Its methods need the lock.
type pins struct {
	sync.Mutex
	open map[*Pin]bool
	// horizons holds each horizon from the moment that Forget chooses it, before it is durable.
	horizons map[snapshot.TableID]int64
	// dropped holds the dropped tables that still have records, each with the version that dropped it.
	dropped map[snapshot.TableID]int64
}

func newPins() pins {
	return pins{open: map[*Pin]bool{}, horizons: map[snapshot.TableID]int64{}, dropped: map[snapshot.TableID]int64{}}
}

// PinAll pins the head of every table.
func (m *Manifest) PinAll() *Pin { return m.pinAll(func(t *Table) int64 { return t.Version }) }

func (m *Manifest) pinAll(version func(*Table) int64) *Pin {
	return m.pin(func(catalog Catalog, id snapshot.TableID) int64 {
		if table := catalog.ByID(id); table != nil {
			return version(table)
		}
		return unpinned
	})
}

// Pin pins the heads of some tables, if they exist.
func (m *Manifest) Pin(names ...string) *Pin {
	return m.pin(func(catalog Catalog, id snapshot.TableID) int64 {
		for _, name := range names {
			if table := catalog.Head(name, id); table != nil {
				return table.Version
			}
		}
		return unpinned
	})
}

func (m *Manifest) pin(oldest func(Catalog, snapshot.TableID) int64) *Pin {
	m.pins.Lock()
	defer m.pins.Unlock()
	p := &Pin{m.Catalog(), &m.pins, oldest}
	m.pins.open[p] = true
	return p
}

// pinVersion pins an old version of a table whose head is pinned.
func (m *Manifest) pinVersion(t *Table, version int64) (*Pin, error) {
	m.pins.Lock()
	defer m.pins.Unlock()
	if horizon := m.pins.horizon(t); version < horizon || version > t.Version {
		return nil, fault.NotFound("table %q has no version %d: its versions are %d to %d", t.Name, version, horizon, t.Version)
	}
	return m.pins.add(t.Table, version), nil
}

// PinAgain pins a version that a pin already holds, so that this one may be released.
func (m *Manifest) PinAgain(s *snapshot.Snapshot) *Pin {
	m.pins.Lock()
	defer m.pins.Unlock()
	return m.pins.add(s.Table, s.Version)
}

func (ps *pins) add(table snapshot.TableID, version int64) *Pin {
	p := &Pin{pins: ps, oldest: func(_ Catalog, id snapshot.TableID) int64 {
		if id != table {
			return unpinned
		}
		return version
	}}
	ps.open[p] = true
	return p
}

// Release ends the pin.
func (p *Pin) Release() {
	p.pins.Lock()
	defer p.pins.Unlock()
	delete(p.pins.open, p)
}

func (ps *pins) oldest(table snapshot.TableID) int64 {
	oldest := int64(unpinned)
	for p := range ps.open {
		oldest = min(oldest, p.oldest(p.Catalog, table))
	}
	return oldest
}

// horizon returns the table's oldest version that is not forgotten, or being forgotten.
func (ps *pins) horizon(t *Table) int64 { return max(t.Horizon, ps.horizons[t.Table]) }

func (ps *pins) maxHorizon(t *Table, wanted int64) int64 {
	return max(min(wanted, ps.oldest(t.Table)), ps.horizon(t))
}
