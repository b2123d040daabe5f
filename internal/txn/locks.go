package txn

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// lockMode is how much of a commit lock is taken.
type lockMode int64

// Commits share a table's lock. A transaction that holds it alone cannot lose the race to commit.
const (
	shared    lockMode = 1
	exclusive lockMode = 1 << 32
)

// commitLocks has a lock for each table that someone is committing to.
type commitLocks struct {
	mu     sync.Mutex
	byName map[string]*commitLock
}

type commitLock struct {
	*semaphore.Weighted
	// users counts those who hold the lock or wait for it.
	users int
}

// lock locks tables, whose folded names are sorted so as not to deadlock. Before it waits,
// which it does until ctx ends, it calls beforeWait.
func (l *commitLocks) lock(ctx context.Context, names []string, mode lockMode, beforeWait func()) (unlock func(), err error) {
	var held []*commitLock
	unlock = func() {
		for i, lock := range held {
			lock.Release(int64(mode))
			l.addUser(names[i], -1)
		}
	}
	for _, name := range names {
		lock := l.addUser(name, 1)
		if !lock.TryAcquire(int64(mode)) {
			beforeWait()
			if err := lock.Acquire(ctx, int64(mode)); err != nil {
				l.addUser(name, -1)
				unlock()
				return nil, err
			}
		}
		held = append(held, lock)
	}
	return unlock, nil
}

// addUser changes the count of a lock's users. A lock exists only while it has some.
func (l *commitLocks) addUser(name string, change int) *commitLock {
	l.mu.Lock()
	defer l.mu.Unlock()
	lock := l.byName[name]
	if lock == nil {
		lock = &commitLock{Weighted: semaphore.NewWeighted(int64(exclusive))}
		l.byName[name] = lock
	}
	if lock.users += change; lock.users == 0 {
		delete(l.byName, name)
	}
	return lock
}
