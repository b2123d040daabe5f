package table

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

// Checked is what Check found.
type Checked struct {
	Tables int   `json:"tables"`
	Files  int   `json:"files"`
	Bytes  int64 `json:"bytes"`
	// Problems names each damaged thing.
	Problems []string `json:"problems"`
}

// Check verifies the manifest, and every byte and statistic of the files of every readable
// version. It changes no table, and needs the server to be stopped.
func Check(ctx context.Context, options Options) (Checked, error) {
	checked := Checked{Problems: []string{}}
	if err := options.setDefaults(); err != nil {
		return checked, err
	}
	if _, err := os.Stat(options.manifestDir()); err != nil {
		return checked, fmt.Errorf("%s is not a flightd data folder: %w", options.Dir, err)
	}
	m, err := manifest.Open(options.manifestDir(), options.Manifest)
	if errors.Is(err, fault.ErrCorrupt) {
		checked.Problems = append(checked.Problems, err.Error())
		return checked, nil
	} else if err != nil {
		return checked, err
	}
	defer m.Close()
	if _, err := newClaim(m, options).verify(ctx); err != nil {
		return checked, err
	}
	for table := range m.Catalog().Tables() {
		checked.Tables++
		files, err := readableFiles(m, table)
		for _, problem := range append(checked.verify(ctx, options.Store, files), err) {
			if problem != nil {
				checked.Problems = append(checked.Problems, fmt.Sprintf("table %q: %v", table.Name, problem))
			}
		}
	}
	slices.Sort(checked.Problems)
	return checked, ctx.Err()
}

// readableFiles replays a table's versions, and returns their files.
func readableFiles(m *manifest.Manifest, table *manifest.Table) (files map[snapshot.FileID]*snapshot.File, err error) {
	defer fault.Recover(&err)
	files = map[snapshot.FileID]*snapshot.File{}
	collect := func(s *snapshot.Snapshot) {
		for file := range s.Files() {
			files[file.ID] = file
		}
	}
	collect(table.Snapshot)
	replayed, pin, err := m.At(table, table.Horizon)
	if err != nil {
		return files, err
	}
	defer pin.Release()
	collect(replayed)
	for version := table.Horizon; version < table.Version; version++ {
		edits, err := m.Edits(table.Table, version, replayed.Definition)
		if err != nil {
			return files, err
		}
		for _, edit := range edits {
			for _, file := range edit.Add {
				files[file.ID] = file
			}
		}
		replayed = replayed.Apply(edits...)
	}
	if replayed.Totals != table.Totals {
		return files, fmt.Errorf("its commits add up to %+v, but its checkpoint to %+v", replayed.Totals, table.Totals)
	}
	_, err = m.History(table, table.Version)
	return files, err
}

func (c *Checked) verify(ctx context.Context, st store.Store, files map[snapshot.FileID]*snapshot.File) (problems []error) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(store.Parallelism(st, runtime.GOMAXPROCS(0)))
	for _, file := range files {
		c.Files, c.Bytes = c.Files+1, c.Bytes+file.Bytes
		group.Go(func() (err error) {
			defer func() {
				mu.Lock()
				defer mu.Unlock()
				problems = append(problems, err)
			}()
			defer fault.Recover(&err)
			return datafile.Verify(ctx, st, file)
		})
	}
	_ = group.Wait() // Each error is among the problems.
	return problems
}
