package lease

import (
	"context"
	"fmt"

	"flightd/internal/snapshot"
)

// Verify fails unless the store goes with the manifest. It writes nothing.
func Verify(ctx context.Context, o Options) error {
	_, err := (&Lease{options: o}).verify(ctx)
	return err
}

// verify returns the store's lease files, if they show that it goes with the manifest.
func (l *Lease) verify(ctx context.Context) (files []string, err error) {
	identity, newest := l.options.Manifest.Identity(), uint64(0)
	found, err := l.listFiles(ctx)
	if err != nil {
		return nil, err
	}
	for lease, file := range found {
		name, token, err := l.readFile(ctx, file)
		if err != nil {
			return nil, err
		}
		switch whole := name != ""; {
		case whole && name != identity.Name:
			return nil, fmt.Errorf("the store %s belongs to another data folder than %s (see %s): %s", l.locate(""), l.options.Dir,
				l.locate(file.Path), l.remedy("put back the manifest that goes with it, or choose an empty store"))
		case lease > identity.IDLimit, whole && lease == identity.IDLimit && token != identity.Token:
			return nil, l.storeIsNewer(file.Path)
		}
		files, newest = append(files, file.Path), max(newest, lease)
	}
	current := newest >= identity.StoredLease
	if !current && len(files) == 0 {
		if current, err = l.holdsTheTables(ctx); err != nil {
			return nil, err
		}
	}
	if !current {
		return nil, fmt.Errorf("%s does not hold the current data files of the manifest in %s (it lacks %s): %s", l.locate(""),
			l.options.Manifest.Dir(), filePath(identity.StoredLease), l.remedy("put back the files that go with the manifest"))
	}
	return files, nil
}

// holdsTheTables recognises a store that has lost its lease file: the tables have files, and it has them all.
func (l *Lease) holdsTheTables(ctx context.Context) (bool, error) {
	missing := map[string]bool{}
	for table := range l.options.Manifest.Catalog().Tables() {
		for file := range table.Files() {
			missing[file.Path()] = true
		}
	}
	if len(missing) == 0 {
		return false, nil
	}
	files, err := l.options.Store.List(ctx, snapshot.DataDir)
	for _, file := range files {
		delete(missing, file.Path)
	}
	return len(missing) == 0, err
}

// remedy names the store that the manifest last had, if that is another.
func (l *Lease) remedy(otherwise string) string {
	switch last := l.options.Manifest.Identity(); {
	case last.Store != "" && last.Store != l.locate(""):
		return "this data folder was last used with --store " + last.Store
	case last.StoredLease > 0 && last.Store == "" && l.isShared():
		return "this data folder holds its files itself, so leave out --store"
	}
	return otherwise
}

func (l *Lease) storeIsNewer(evidence string) error {
	return fmt.Errorf("the data files are newer than the manifest in %s, or belong to another (see %s): %s",
		l.options.Manifest.Dir(), l.locate(evidence), l.remedy("put back the manifest that goes with them"))
}
