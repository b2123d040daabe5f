package parallel

import (
	"cmp"
	"context"
	"iter"

	"golang.org/x/sync/errgroup"

	"flightd/internal/fault"
)

// Each calls do for every item, on up to this many goroutines, and stops at the first error.
// A panic in do becomes an error.
func Each[T any](ctx context.Context, workers int, items iter.Seq[T], do func(context.Context, T) error) error {
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for item := range items {
		if working.Err() != nil {
			break
		}
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			return do(working, item)
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
