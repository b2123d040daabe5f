package inspect

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"flightd/internal/commitlog"
	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/indexer"
	"flightd/internal/snapshot"
	"flightd/internal/store"
)

// Checked is what Check found.
type Checked struct {
	Tables int `json:"tables"`
	Files  int `json:"files"`
	// Indexes counts the index files, which Files does not. Bytes includes them.
	Indexes int   `json:"indexes"`
	Bytes   int64 `json:"bytes"`
	// Problems names each damaged thing.
	Problems []string `json:"problems"`
}

// Check verifies the manifest, its log, every byte and statistic of the files of every readable version, and the indexes.
// The store must be open only to read, so that none of those is deleted meanwhile.
func (svc *Service) Check(ctx context.Context) (Checked, error) {
	checked, m := Checked{Problems: []string{}}, svc.Manifest
	for table := range m.Catalog().Tables() {
		checked.Tables++
		files, err := m.ReadableFiles(table)
		problems := append(checked.verify(ctx, svc.Store, files), err)
		for _, x := range table.Indexes {
			checked.Indexes, checked.Bytes = checked.Indexes+1, checked.Bytes+x.Bytes
			problems = append(problems, indexer.Check(ctx, svc.Env, table.Snapshot, x))
		}
		for _, problem := range problems {
			if problem != nil {
				checked.Problems = append(checked.Problems, fmt.Sprintf("table %q: %v", table.Name, problem))
			}
		}
	}
	if m.HasLog() {
		// A store that was restored or upgraded gets its log at the first start.
		if err := (commitlog.Log{Store: svc.Store}).Check(ctx, m.Dir()); err != nil && !errors.Is(err, commitlog.ErrNoLog) {
			checked.Problems = append(checked.Problems, err.Error())
		}
	}
	slices.Sort(checked.Problems)
	return checked, ctx.Err()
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
