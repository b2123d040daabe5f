package store

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSharedSyncCoversEveryCallersWrite(t *testing.T) {
	var shared sharedSync
	var written, durable, syncs atomic.Int64
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for range 200 {
				mine := written.Add(1)
				err := shared.do(func() error {
					seen := written.Load()
					runtime.Gosched()
					if syncs.Add(1)%7 == 0 {
						return errors.New("the sync failed")
					}
					durable.Store(seen)
					return nil
				})
				assert.True(t, err != nil || durable.Load() >= mine)
			}
		})
	}
	callers.Wait()
}
