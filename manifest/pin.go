package manifest

import (
	"sync"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// Pin keeps versions, all later ones, and their files from being forgotten until Release.
type Pin struct {
	// Catalog is the heads when the pin was made.
	Catalog Catalog

	pins *pins
	// oldest gives the oldest version of a table that the pin holds, if it holds any.
	oldest func(table snapshot.TableID) (int64, bool)
}

type pins struct {
	sync.Mutex
	open map[*Pin]bool
	// floors holds horizons from the moment that they are chosen, before they are durable.
	floors map[snapshot.TableID]int64
	// dropped holds the tables that still have records, each with the version that dropped it.
	dropped map[snapshot.TableID]int64
}

func newPins() pins {
	return pins{open: map[*Pin]bool{}, floors: map[snapshot.TableID]int64{}, dropped: map[snapshot.TableID]int64{}}
}

// PinAll pins the head of every table.
func (m *Manifest) PinAll() *Pin {
	return m.pin(func(catalog Catalog, id snapshot.TableID) (int64, bool) {
		for table := range catalog.Tables() {
			if table.Table == id {
				return table.Version, true
			}
		}
		return 0, false
	})
}

// Pin pins the head of one table, if it exists.
func (m *Manifest) Pin(name string) *Pin {
	return m.pin(func(catalog Catalog, id snapshot.TableID) (int64, bool) {
		if table := catalog.Table(name); table != nil && table.Table == id {
			return table.Version, true
		}
		return 0, false
	})
}

func (m *Manifest) pin(oldest func(Catalog, snapshot.TableID) (int64, bool)) *Pin {
	m.pins.Lock()
	defer m.pins.Unlock()
	p := &Pin{Catalog: m.Catalog(), pins: &m.pins}
	p.oldest = func(id snapshot.TableID) (int64, bool) { return oldest(p.Catalog, id) }
	m.pins.open[p] = true
	return p
}

// pinVersion pins an old version of a table whose head is pinned.
func (m *Manifest) pinVersion(t *Table, version int64) (*Pin, error) {
	m.pins.Lock()
	defer m.pins.Unlock()
	if horizon := max(t.Horizon, m.pins.floors[t.Table]); version < horizon || version > t.Version {
		return nil, fault.NotFound("table %q has no version %d: its versions are %d to %d", t.Name, version, horizon, t.Version)
	}
	p := &Pin{pins: &m.pins, oldest: func(id snapshot.TableID) (int64, bool) { return version, id == t.Table }}
	m.pins.open[p] = true
	return p, nil
}

// Release ends the pin.
func (p *Pin) Release() {
	p.pins.Lock()
	defer p.pins.Unlock()
	delete(p.pins.open, p)
}

// oldest returns the oldest pinned version of a table. The caller holds the lock.
func (ps *pins) oldest(table snapshot.TableID) (oldest int64, pinned bool) {
	for p := range ps.open {
		if version, ok := p.oldest(table); ok && (!pinned || version < oldest) {
			oldest, pinned = version, true
		}
	}
	return oldest, pinned
}
