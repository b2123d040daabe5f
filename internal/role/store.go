package role

import (
	"context"
	"errors"
	"io/fs"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
)

// Store returns a store that tells a vacuumed file from a lost one. The primary knows nothing of a follower's
// scans, so it may delete their files.
func (n *Node) Store(st store.Store) store.Store { return followedStore{st, n} }

type followedStore struct {
	store.Store
	node *Node
}

func (s followedStore) ReadAt(ctx context.Context, path string, p []byte, offset int64) error {
	err := s.Store.ReadAt(ctx, path, p, offset)
	if !errors.Is(err, fs.ErrNotExist) || s.node.Writable() == nil {
		return err
	}
	table, file, isData := snapshot.ParsePath(path)
	if !isData {
		return err
	} else if err := s.node.CatchUp(ctx); err != nil {
		return err
	} else if head := s.node.manifest.Catalog().ByID(table); head == nil || !head.Needs(file) {
		return fault.Conflict("the primary vacuumed or dropped the version that this call was reading; run it again. " +
			"To keep versions for longer, raise the table's retain_seconds")
	}
	return err
}
