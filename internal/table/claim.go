package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strconv"
	"strings"

	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

const (
	// ownerDir holds a marker: a file named after the manifest's latest lease.
	ownerDir = "owner"
	// markerFormat is a marker's content: the manifest's name and the lease's token.
	markerFormat   = "flightd 1 %s %s\n"
	maxMarkerBytes = 1 << 10
)

// claim ties a manifest to its store. Two servers that start from the same state want the same
// marker, which only one can create. It is not safe for concurrent use.
type claim struct {
	manifest *manifest.Manifest
	options  Options
	// markers are the manifest's own. They go once there is a newer one.
	markers []string
	// held is the last lease that this process marked, or 0.
	held uint64
	// lost is set for good when another server has the store.
	lost  error
	fence fence
}

func newClaim(m *manifest.Manifest, options Options) *claim {
	return &claim{manifest: m, options: options}
}

// claimStore refuses a store that the manifest does not describe, as sweeping it would lose
// data. Otherwise it takes the store, and marks what a crash left behind as litter.
func (db *DB) claimStore(ctx context.Context) (err error) {
	c := newClaim(db.manifest, db.options)
	db.ids = &ids{manifest: db.manifest, claim: c, lastColumn: map[snapshot.TableID]int32{}}
	db.store = fenced{db.store, c}
	if c.markers, err = c.verify(ctx); err != nil {
		return err
	}
	files, err := db.store.List(ctx, snapshot.DataDir)
	if err != nil {
		return err
	}
	tables, leased := map[snapshot.TableID]*manifest.Table{}, db.manifest.Identity().Leased
	for table := range db.manifest.Catalog().Tables() {
		tables[table.Table] = table
	}
	for _, file := range files {
		switch table, id, ours := snapshot.ParsePath(file.Path); {
		case ours && uint64(id) >= leased:
			return c.ahead(file.Path)
		case ours && (tables[table] == nil || !tables[table].Needs(id)) && !db.manifest.Spares(id):
			db.litter.add(file.Path)
		}
	}
	if err := db.ids.lease(ctx); err != nil {
		return err
	}
	if err := db.store.AbortUploads(ctx, snapshot.DataDir+"/"); err != nil {
		slog.Warn("uploads that a crash left may still take up space", "error", err)
	}
	return nil
}

// verify returns the store's markers, if they show that it goes with the manifest.
func (c *claim) verify(ctx context.Context) (markers []string, err error) {
	identity, newest := c.manifest.Identity(), uint64(0)
	found, err := c.list(ctx)
	if err != nil {
		return nil, err
	}
	for lease, marker := range found {
		name, token, err := c.read(ctx, marker)
		if err != nil {
			return nil, err
		}
		switch finished := name != ""; {
		case finished && name != identity.Name:
			return nil, fmt.Errorf("the store %s belongs to another data folder than %s (see %s): %s", c.locate(""), c.options.Dir,
				c.locate(marker.Path), c.remedy("put back the manifest that goes with it, or choose an empty store"))
		case lease > identity.Leased, finished && lease == identity.Leased && token != identity.Token:
			return nil, c.ahead(marker.Path)
		}
		markers, newest = append(markers, marker.Path), max(newest, lease)
	}
	current := newest >= identity.Marked
	if !current && len(markers) == 0 {
		if current, err = c.holdsTheTables(ctx); err != nil {
			return nil, err
		}
	}
	if !current {
		return nil, fmt.Errorf("%s does not hold the current data files of the manifest in %s (it lacks %s): %s", c.locate(""),
			c.options.manifestDir(), markerPath(identity.Marked), c.remedy("put back the files that go with the manifest"))
	}
	return markers, nil
}

// holdsTheTables recognises a store that has lost its marker: the tables have files, and it has them all.
func (c *claim) holdsTheTables(ctx context.Context) (bool, error) {
	missing := map[string]bool{}
	for table := range c.manifest.Catalog().Tables() {
		for file := range table.Files() {
			missing[file.Path()] = true
		}
	}
	if len(missing) == 0 {
		return false, nil
	}
	files, err := c.options.Store.List(ctx, snapshot.DataDir)
	for _, file := range files {
		delete(missing, file.Path)
	}
	return len(missing) == 0, err
}

// list returns the markers by lease.
func (c *claim) list(ctx context.Context) (map[uint64]store.Entry, error) {
	files, err := c.options.Store.List(ctx, ownerDir)
	markers := map[uint64]store.Entry{}
	for _, file := range files {
		if lease, err := strconv.ParseUint(path.Base(file.Path), 10, 64); err == nil {
			markers[lease] = file
		}
	}
	return markers, err
}

// read returns no name for a marker that a crash cut short.
func (c *claim) read(ctx context.Context, marker store.Entry) (name, token string, err error) {
	content := make([]byte, min(marker.Bytes, maxMarkerBytes))
	err = c.options.Store.ReadAt(ctx, marker.Path, content, 0)
	if errors.Is(err, fs.ErrNotExist) { // A running server has just replaced it.
		return "", "", c.taken(marker.Path)
	}
	if n, _ := fmt.Sscanf(string(content), markerFormat, &name, &token); n < 2 || !strings.HasSuffix(string(content), "\n") {
		return "", "", err
	}
	return name, token, err
}

// renew leases the count ids below the result, and replaces the marker.
func (c *claim) renew(ctx context.Context, count uint64) (uint64, error) {
	if c.lost != nil {
		return 0, c.lost
	}
	if err := c.confirm(ctx); err != nil {
		return 0, err
	}
	identity, err := c.manifest.Lease(count)
	if err != nil {
		return 0, err
	}
	marker, old := markerPath(identity.Leased), c.markers
	c.markers = append(c.markers, marker) // It may come to exist even if writing it fails.
	if err := c.write(ctx, marker, identity); errors.Is(err, fs.ErrExist) {
		return 0, c.taken(marker)
	} else if err != nil {
		return 0, err
	}
	// A rival at another lease wanted another name. One below held will see this marker and yield,
	// or is a deleted marker that a timed-out request wrote again.
	found, err := c.list(ctx)
	if err != nil {
		return 0, err
	}
	for lease, other := range found {
		if lease > c.held && !slices.Contains(c.markers, other.Path) {
			return 0, errors.Join(c.taken(other.Path), c.options.Store.Delete(ctx, marker))
		}
	}
	location := c.locate("")
	if location == c.options.Dir {
		location = ""
	}
	if err := c.manifest.Mark(location); err != nil {
		return 0, err
	}
	// An older marker does no harm, and goes next time.
	c.markers = append(slices.DeleteFunc(old, func(name string) bool { return c.options.Store.Delete(ctx, name) == nil }), marker)
	c.held = identity.Leased
	return c.held, nil
}

func (c *claim) write(ctx context.Context, marker string, identity manifest.Identity) error {
	file, err := c.options.Store.Create(ctx, marker)
	if err != nil {
		return err
	}
	defer file.Abort()
	if _, err := fmt.Fprintf(file, markerFormat, identity.Name, identity.Token); err != nil {
		return err
	}
	if err := file.Finish(); err != nil {
		return err
	}
	return c.options.Store.SyncDir(ctx, ownerDir)
}

func markerPath(lease uint64) string { return fmt.Sprintf("%s/%d", ownerDir, lease) }

func (c *claim) locate(name string) string { return c.options.Store.Locate(name) }

// remedy names the store that the manifest last had, if that is another.
func (c *claim) remedy(otherwise string) string {
	switch last := c.manifest.Identity(); {
	case last.Store != "" && last.Store != c.locate(""):
		return "this data folder was last used with --store " + last.Store
	case last.Marked > 0 && last.Store == "" && c.locate("") != c.options.Dir:
		return "this data folder holds its files itself, so leave out --store"
	}
	return otherwise
}

func (c *claim) ahead(evidence string) error {
	return fmt.Errorf("the data files are newer than the manifest in %s, or belong to another (see %s): %s",
		c.options.manifestDir(), c.locate(evidence), c.remedy("put back the manifest that goes with them"))
}

func (c *claim) taken(evidence string) error {
	c.lost = fmt.Errorf("another server has claimed the store %s (see %s): each needs a store of its own", c.locate(""), c.locate(evidence))
	return c.lost
}
