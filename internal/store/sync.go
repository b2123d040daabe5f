package store

import (
	"sync"
	"sync/atomic"
)

// sharedSync lets callers that wait together share one sync.
type sharedSync struct {
	started atomic.Uint64

	mu sync.Mutex
	// succeeded is the number of the last sync that succeeded. Syncs are numbered as they start.
	succeeded uint64
}

// do returns once a sync that started after the call has succeeded. One that is already under way may miss the
// caller's file.
func (s *sharedSync) do(sync func() error) error {
	before := s.started.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.succeeded > before {
		return nil
	}
	number := s.started.Add(1)
	err := sync()
	if err == nil {
		s.succeeded = number
	}
	return err
}
