package backup_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	. "flightd/internal/servertest"
)

// Transaction n adds row n to both tables, under a request id. Others rewrite, vacuum and drop.
func TestRestoreFromBackupsTakenUnderLoad(t *testing.T) {
	s, f := start(t, Disk)
	pair := []string{"a", "z"}
	for _, name := range pair {
		s.Must(name, Create("retain_seconds", 0, "auto_optimize", true).With("cluster_by", "v"))
	}
	add := func(name string, n int64) Statement {
		return Append(R(n, 0, -n)).With("request_id", fmt.Sprint(name, n))
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var load errgroup.Group
	loop := func(operation func() error) {
		load.Go(func() (err error) {
			for err == nil && ctx.Err() == nil {
				err = operation()
			}
			return err
		})
	}
	all := func(name string, statements ...Statement) (err error) {
		for i := 0; i < len(statements) && err == nil; i++ {
			err = s.Try(name, statements[i])
		}
		return err
	}
	var committed atomic.Int64
	loop(func() error {
		id, err := s.TryBegin(t.Context())
		for i := 0; i < len(pair) && err == nil; i++ {
			err = s.Try(pair[i], add(pair[i], committed.Load()).In(id))
		}
		if err == nil {
			err = s.Commit(id)
		}
		committed.Add(1)
		return err
	})
	for _, name := range pair {
		loop(func() error { return all(name, Optimize(), Action("vacuum")) })
	}
	loop(func() error { return all("brief", Append(one), Action("drop_table")) })

	type bounds struct{ before, after int64 }
	var taken []bounds
	for next := int64(1); len(taken) < 5; next = committed.Load() + 2 {
		eventually(t, func() bool { return committed.Load() >= next })
		before := committed.Load()
		f.take(s)
		taken = append(taken, bounds{before, committed.Load() + 1})
	}
	stop()
	require.NoError(t, load.Wait())
	s.Stop()

	for i, b := range taken {
		r := f.restore(i+1, nil)
		count := int64(len(r.Rows("a")))
		require.True(t, b.before <= count && count <= b.after, "%d rows, outside %v", count, b)
		var want []Row
		for n := range count {
			want = append(want, R(n, 0, -n))
		}
		for _, name := range pair {
			require.Equal(t, want, r.Rows(name))
			require.True(t, r.Must(name, add(name, count-1)).Replayed)
			require.False(t, r.Must(name, add(name, count)).Replayed)
		}
		r.Stop()
	}
}
