package store

import (
	"slices"
	"sync"
)

// syncable is a file or a folder.
type syncable interface {
	// startSync starts to write the content to the disk, and does not wait for that.
	startSync()
	Sync() error
}

// groupSync syncs a folder and its small files in rounds, one at a time. Those who call during a round share the
// next, and a lone caller waits for nobody. New files share blocks of inodes and of their folder. A round writes
// such a block once, where files that are synced as they come write it once each.
type groupSync struct {
	// running is held during a round.
	running sync.Mutex

	mu sync.Mutex
	// next is the round that callers join, or nil. It has not started, so it cannot miss what they have written.
	next *round
}

type round struct {
	members []syncable
	// errs holds the outcome for each member, once done is closed.
	errs []error
	done chan struct{}
}

// sync returns the outcome of a Sync that started after the call. Callers with equal members share one.
func (g *groupSync) sync(member syncable) error {
	g.mu.Lock()
	first := g.next == nil
	if first {
		g.next = &round{done: make(chan struct{})}
	}
	r := g.next
	at := slices.Index(r.members, member)
	if at < 0 {
		at, r.members = len(r.members), append(r.members, member)
	}
	g.mu.Unlock()
	if first {
		g.run(r)
	}
	<-r.done
	return r.errs[at]
}

func (g *groupSync) run(r *round) {
	g.running.Lock()
	defer g.running.Unlock()
	g.mu.Lock()
	g.next = nil
	g.mu.Unlock()

	if len(r.members) > 1 {
		for _, member := range r.members {
			member.startSync()
		}
	}
	// The syncs run at once, so that the file system can serve them with one flush of the disk.
	r.errs = make([]error, len(r.members))
	var others sync.WaitGroup
	for i := 1; i < len(r.members); i++ {
		others.Go(func() { r.errs[i] = r.members[i].Sync() })
	}
	r.errs[0] = r.members[0].Sync()
	others.Wait()
	close(r.done)
}
