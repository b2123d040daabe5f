package maintain

import (
	"context"
	"sync"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/txn"
	"flightd/manifest"
)

// pauses keeps background work off the tables that users are maintaining themselves.
type pauses struct {
	mu      sync.Mutex
	paused  map[string]int
	running *backgroundWork
}

type backgroundWork struct {
	table  string
	cancel context.CancelFunc
	done   chan struct{}
}

// Pause stops the background work on a table until resume, for an admin of it.
func (svc *Service) Pause(ctx context.Context, table string) (resume func(), err error) {
	if _, err := txn.Authorize(ctx, auth.Admin, table); err != nil {
		return nil, err
	}
	return svc.pauses.pause(table), nil
}

// pause stops background work on a table, and keeps it from starting until resume.
func (p *pauses) pause(table string) (resume func()) {
	table = manifest.Fold(table)
	p.mu.Lock()
	if p.paused == nil {
		p.paused = map[string]int{}
	}
	p.paused[table]++
	running := p.running
	p.mu.Unlock()
	if running != nil && table == running.table {
		running.cancel()
		<-running.done
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.paused[table]--; p.paused[table] == 0 {
			delete(p.paused, table)
		}
	}
}

// unlessPaused runs work on a table, and cancels it at a pause.
func (p *pauses) unlessPaused(ctx context.Context, table string, work func(context.Context) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &backgroundWork{manifest.Fold(table), cancel, make(chan struct{})}
	defer close(c.done)
	p.mu.Lock()
	p.running = c
	paused := p.paused[c.table] > 0
	p.mu.Unlock()
	if paused {
		return nil
	}
	defer fault.Recover(&err)
	return work(ctx)
}
