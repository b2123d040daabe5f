package primary

import (
	"context"
	"fmt"
	"math"
	"slices"

	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

// matchWithoutLog fails unless a store that has no log goes with the manifest.
func (o Options) matchWithoutLog(ctx context.Context) error {
	position := o.Manifest.Position()
	if position.Log != "" && position.Slot > 0 && o.location() == "" {
		return o.storeLacks("its log")
	}
	if position.Log == "" {
		if stamped, err := o.checkStamp(); err != nil || stamped && o.location() == "" {
			return err
		}
	}
	if leased, err := o.checkLeases(ctx); err != nil || leased {
		return err
	}
	return o.matchFiles(ctx)
}

// matchFiles is for a store that has no other proof: one that is new, moved or restored. It must hold all files of
// the tables, and none that the manifest would delete.
func (o Options) matchFiles(ctx context.Context) error {
	m := o.Manifest
	files, err := o.Store.List(ctx, snapshot.DataDir)
	if err != nil {
		return err
	}
	stored, live := map[store.Entry]bool{}, 0
	for _, file := range files {
		stored[file] = true
	}
	for table := range m.Catalog().Tables() {
		for file := range table.Files() {
			if live++; !stored[store.Entry{Path: file.Path(), Bytes: file.Bytes}] {
				return o.storeLacks(file.Path())
			}
		}
	}
	// Any empty store would pass for that of empty tables.
	if started := m.Position().Term != "" || m.Identity().StoredLease > 0; started && live == 0 && m.Identity().Store != o.location() {
		return o.storeLacks("any sign of it")
	}
	dropped := m.Erasable()
	for _, name := range o.orphans(m.Catalog(), math.MaxUint64, files) {
		if table, _, _ := snapshot.ParsePath(name); !slices.Contains(dropped, table) {
			return o.storeIsNewer(name)
		}
	}
	return nil
}

// listFiles returns the files of all tables. It fails if the manifest never handed out the id of one.
func (o Options) listFiles(ctx context.Context) ([]store.Entry, error) {
	files, err := o.Store.List(ctx, snapshot.DataDir)
	for _, file := range files {
		if _, id, isData := snapshot.ParsePath(file.Path); isData && uint64(id) >= o.Manifest.Identity().IDLimit {
			return nil, o.storeIsNewer(file.Path)
		}
	}
	return files, err
}

// orphans returns the files that a catalog does not need, and whose ids were handed out before a primary began.
// No primary can commit those any more, so they may be deleted at any later time.
func (o Options) orphans(catalog manifest.Catalog, idLimit uint64, files []store.Entry) (names []string) {
	for _, file := range files {
		tableID, id, isData := snapshot.ParsePath(file.Path)
		if table := catalog.ByID(tableID); isData && uint64(id) < idLimit && (table == nil || !table.Needs(id)) && !o.Manifest.IsProtected(id) {
			names = append(names, file.Path)
		}
	}
	return names
}

func (o Options) storeLacks(what string) error {
	return fmt.Errorf("%s does not hold the current data files of the manifest in %s (it lacks %s): %s", o.Store.Locate(""),
		o.Manifest.Dir(), what, o.remedy("put back the files that go with the manifest"))
}

func (o Options) storeIsNewer(evidence string) error {
	advice := "put back the manifest that goes with them"
	if o.location() != "" {
		advice += ", or the files that the store's log has lost"
	}
	return fmt.Errorf("the data files are newer than the manifest in %s, or belong to another (see %s): %s",
		o.Manifest.Dir(), o.Store.Locate(evidence), o.remedy(advice))
}

// remedy names the store that the manifest last had, if that is another.
func (o Options) remedy(otherwise string) string {
	last, position := o.Manifest.Identity(), o.Manifest.Position()
	switch {
	case last.Store != "" && last.Store != o.location():
		return "this data folder was last used with --store " + last.Store
	case last.Store == "" && o.location() != "" && (last.StoredLease > 0 || position.Log == "" && position.Term != ""):
		return "this data folder holds its files itself, so leave out --store"
	}
	return otherwise
}
