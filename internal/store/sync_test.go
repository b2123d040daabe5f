package store

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

// fakeFile counts its writes, and how many of them a sync has covered.
type fakeFile struct {
	written, durable atomic.Int64
	failure          error
}

func (*fakeFile) startSync() {}

func (f *fakeFile) Sync() error {
	seen := f.written.Load()
	runtime.Gosched()
	f.durable.Store(seen)
	return f.failure
}

func TestEachCallerGetsTheOutcomeOfASyncAfterItsWrite(t *testing.T) {
	var group groupSync
	var shared fakeFile
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for i := range 200 {
				for _, file := range []*fakeFile{{}, {failure: errors.New("the sync failed")}, &shared}[i%3:] {
					mine := file.written.Add(1)
					assert.Equal(t, file.failure, group.sync(file))
					assert.GreaterOrEqual(t, file.durable.Load(), mine)
				}
			}
		})
	}
	callers.Wait()
}
