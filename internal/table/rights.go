package table

import (
	"context"

	"flightd/internal/auth"
	"flightd/internal/snapshot"
)

// Every operation reaches a table through perform, jobFor or pinned, and a transaction through
// join. Each of these checks the context's principal before it looks at anything stored.

// rightFor returns what a write needs. An operation that is not listed needs the most.
func rightFor(operation snapshot.Operation) auth.Right {
	switch operation {
	case snapshot.Create, snapshot.Append, snapshot.Delete, snapshot.Update, snapshot.Truncate:
		return auth.Write
	}
	return auth.Admin
}

// pauseFor stops the background work on a table, for an admin of it.
func (db *DB) pauseFor(ctx context.Context, table string) (resume func(), err error) {
	if err := checkName(table); err != nil {
		return nil, err
	}
	if _, err := auth.Require(ctx, auth.Admin, table); err != nil {
		return nil, err
	}
	return db.pauses.pause(table), nil
}
