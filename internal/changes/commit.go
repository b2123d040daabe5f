package changes

import (
	"time"

	"flightd/internal/snapshot"
	"flightd/manifest"
)

// Commit is the edits that made one version.
type Commit struct {
	Changes []Change
	// After is that version, with its number and time.
	After *snapshot.Snapshot
}

// Commits visits, in order, the commits that lead from a pinned snapshot to a later version.
func Commits(m *manifest.Manifest, from *snapshot.Snapshot, to int64, visit func(Commit) error) error {
	for from.Version < to {
		var c Commit
		err := Between(m, from, from.Version+1, func(change Change) error {
			c.Changes = append(c.Changes, change)
			return nil
		})
		if err != nil {
			return err
		}
		summary, err := m.Summary(from.Table, from.Version+1)
		if err != nil {
			return err
		}
		c.After = stamped(c.Changes[len(c.Changes)-1].After, summary.Version, summary.Time())
		if err := visit(c); err != nil {
			return err
		}
		from = c.After
	}
	return nil
}

func stamped(s *snapshot.Snapshot, version int64, at time.Time) *snapshot.Snapshot {
	next := *s
	next.Version, next.Time = version, at
	return &next
}
