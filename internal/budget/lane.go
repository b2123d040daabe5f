package budget

import "context"

// Lane is the memory of work that makes do with what it is granted. It serves in order of
// arrival. A job that holds some must not wait for more.
type Lane struct {
	share
	// recall, if set, stops the work that the lane is lent to.
	recall func()
}

// Reserve waits its turn for bytes, or for the whole lane if that is less.
// It returns what it granted, for Release.
func (l *Lane) Reserve(ctx context.Context, bytes int64) (granted int64, err error) {
	if err := l.await(ctx, func() bool {
		granted = min(bytes, l.capacity())
		return l.take(granted)
	}); err != nil {
		return 0, err
	}
	return granted, nil
}

// TryReserve grants bytes only if they are free now.
func (l *Lane) TryReserve(bytes int64) (ok bool) {
	l.budget.change(func() { ok = len(l.waiting) == 0 && l.take(bytes) })
	return ok
}

// Lend runs work with bytes, or the whole lane if that is less, unless the lane is in use. It
// cancels the work as soon as another waits. It reports whether the work ran to its own end.
func (l *Lane) Lend(ctx context.Context, bytes int64, work func(ctx context.Context, granted int64) error) (ran bool, err error) {
	lent, recall := context.WithCancel(ctx)
	defer recall()
	var granted int64
	l.budget.change(func() {
		if ran = l.used == 0 && len(l.waiting) == 0; ran {
			granted = min(bytes, l.capacity())
			l.used, l.recall = granted, recall
		}
	})
	if !ran {
		return false, nil
	}
	defer l.budget.change(func() { l.used, l.recall = l.used-granted, nil })
	if err = work(lent, granted); err != nil && lent.Err() != nil && ctx.Err() == nil {
		return false, nil
	}
	return true, err
}

// Release returns granted bytes.
func (l *Lane) Release(bytes int64) { l.budget.change(func() { l.used -= bytes }) }

// capacity leaves out what the pools have borrowed, so that a rewrite never waits for them.
func (l *Lane) capacity() int64 {
	if l != l.budget.Rewrites {
		return l.size
	}
	return l.size - l.budget.sum((*Pool).borrowed)
}

func (l *Lane) take(bytes int64) bool {
	fits := l.used+bytes <= l.capacity()
	if fits {
		l.used += bytes
	}
	return fits
}

func (l *Lane) serve() {
	for len(l.waiting) > 0 && l.waiting[0].served() {
		l.waiting = l.waiting[1:]
	}
	if len(l.waiting) > 0 && l.recall != nil {
		l.recall()
	}
}
