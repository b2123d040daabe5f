package table

import (
	"context"
	"time"

	"flightd/internal/auth"
)

// Rounds returns a function that does one round of background work, on a clock that stands at now.
func Rounds(ctx context.Context, db *DB) func(now time.Time) {
	k := &caretaker{db: db}
	return func(now time.Time) {
		k.now = func() time.Time { return now }
		k.keepUp(auth.With(ctx, auth.Owner))
	}
}
