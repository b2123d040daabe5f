package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"flightd/internal/commitlog"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

var (
	// ErrStale is returned for a change whose base is not its table's head, or whose table would take another's name.
	ErrStale = errors.New("the table has a newer version")
	// ErrRepeated is returned for a proposal with a receipt whose id is taken.
	ErrRepeated = fault.Conflict("another call with the same request_id committed first")
	// ErrUncertain wraps a failed write. The commit may be stored all the same, so its files must not be deleted.
	ErrUncertain = commitlog.ErrUncertain
)

// Proposal is all that one commit stores, atomically.
type Proposal struct {
	Changes  []TableCommit
	Receipts []Receipt
}

// TableCommit makes one new version of one table.
type TableCommit struct {
	// Base is the head that the edits apply to, as a Catalog holds it, or a blank snapshot for a new table.
	Base *snapshot.Snapshot
	// Edits is not empty. A Drop can only be the last.
	Edits []snapshot.Edit
	Note  string
	// NewName is set if the edits rename the table. Only the head stores a name, so it goes for every version.
	NewName string
	// Reset is set if the edits replace all rows. The commit fills in its Version.
	Reset *Reset
}

// Commit calls propose with the latest heads, including those of commits earlier in the same batch, and returns
// once the proposal is durable. Other commits wait while propose runs, so it must do no I/O.
func (m *Manifest) Commit(propose func(Catalog) (Proposal, error)) error {
	return m.submit(func(b *batch) (*batch, error) {
		proposal, err := propose(b.catalog)
		if err != nil {
			return nil, err
		}
		part := &batch{catalog: b.catalog}
		for _, change := range proposal.Changes {
			if err := part.addChange(change); err != nil {
				return nil, err
			} else if err := m.checkNewFiles(b.catalog, change); err != nil {
				return nil, err
			}
		}
		if err := part.updateCatalog(); err != nil {
			return nil, err
		}
		for _, receipt := range proposal.Receipts {
			if _, found, err := m.Receipt(part.catalog, receipt.ID); err != nil {
				return nil, err
			} else if found || b.holdsReceipt(receipt.ID) {
				return nil, ErrRepeated
			}
			if err := part.addExpiring(receiptKey(receipt.ID), receipt); err != nil {
				return nil, err
			}
		}
		return part, m.checkSpace(proposal.Changes, part.bytes)
	})
}

func (b *batch) addChange(change TableCommit) error {
	base := change.Base
	table := b.catalog.Table(base.Name)
	if base.Version == 0 {
		table = &Table{Snapshot: base, Horizon: 1}
	}
	// Pointers are compared, not versions: after a failed write, another commit gets the same version number.
	if table == nil || table.Snapshot != base {
		return ErrStale
	}
	if change.Edits[len(change.Edits)-1].Operation == snapshot.Drop {
		b.swaps = append(b.swaps, swap{from: table})
		return nil
	}

	next, summary := table.after(change.Edits)
	next.Name, summary.Note = cmp.Or(change.NewName, base.Name), change.Note
	summary.UnixMicros = max(time.Now().UnixMicro(), table.Time.UnixMicro()+1)
	next.Time = summary.Time()
	size, err := b.addRecord(versionKey(base.Table, base.Version, editsPart), pack(base.Definition, change.Edits))
	if err != nil {
		return fmt.Errorf("encode the commit: %w", err)
	}
	if _, err := b.addRecord(versionKey(base.Table, next.Version, summaryPart), summary); err != nil {
		return err
	}
	if reset := change.Reset; reset != nil {
		if err := b.addExpiring(resetKey(base.Table, next.Version), Reset{CommitRef{next.Version, reset.Operation}, reset.RestoredVersion}); err != nil {
			return err
		}
	}
	next.replayBytes += replayCost(size)
	if next.replayBytes > max(next.checkpointBytes, minReplayBytes) {
		// The checkpoint is written in the background, so its size can only be estimated here.
		next.replayBytes, next.checkpointBytes = 0, next.estimateCheckpointBytes()
		b.checkpoints = append(b.checkpoints, next)
	}
	b.swaps = append(b.swaps, swap{table, next})
	return nil
}

// updateCatalog applies one commit's swaps. Names are given up before any is taken, so tables can exchange them.
func (b *batch) updateCatalog() error {
	for _, s := range b.swaps {
		if s.from.Version > 0 && (s.to == nil || s.to.Name != s.from.Name) {
			b.catalog = b.catalog.without(s.from)
		}
	}
	for _, s := range b.swaps {
		if s.to == nil {
			continue
		} else if holder := b.catalog.Table(s.to.Name); holder != nil && holder != s.from {
			return ErrStale
		}
		b.catalog = b.catalog.with(s.to)
	}
	return nil
}
