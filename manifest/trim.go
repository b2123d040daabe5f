package manifest

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log/slog"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/commitlog"
	"flightd/internal/fault"
)

const (
	// The log gets a checkpoint once reading the entries since the last would cost more than reading that one, and at
	// least minLogReplayBytes. The request for an entry costs about as much as requestBytes.
	minLogReplayBytes, requestBytes = 32 << 20, 16 << 10
	// Where no erasure waits for it, trimming gives followers this many times longer.
	unhurriedTrimDelays = 15
)

// CreateLog starts a log whose first checkpoint is this manifest. If the store has a log by now, that one stays, and
// Verify refuses it. After a crash, call it again. The checkpoint has the tokens, so that no server gets the tables without them.
func (m *Manifest) CreateLog(ctx context.Context, tokens map[string][]byte) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	if pieces, _, err := entries(tokensKey, tokens); err != nil {
		return err
	} else if err := m.apply(pieces); err != nil {
		return err
	}
	// Badger gets the log's name first, so that the manifest knows the log for its own.
	if p := m.Position(); p.Log == "" || p.Slot > 0 {
		if err := m.replay([]commitlog.Entry{{Position: commitlog.Start()}}); err != nil {
			return err
		}
	}
	txn := m.db.NewTransaction(false)
	defer txn.Discard()
	_, err := m.writeCheckpoint(ctx, txn, m.Position())
	return err
}

// checkpointWhenDue bounds the cost of a rebuild. A primary that follows another begins with a checkpoint, which
// also makes up for any damage to the log before it.
func (m *Manifest) checkpointWhenDue(t *term) {
	for due := m.Position().Epoch > 1; t.sleep(t.Heartbeat / 2); {
		if !due && t.replayBytes.Load() <= max(t.checkpointBytes.Load(), minLogReplayBytes) {
			continue
		}
		position, err := m.checkpointLog(t)
		if t.sleep(unhurriedTrimDelays*t.TrimDelay) && err == nil {
			err = m.log.Trim(t.ctx, position)
		}
		if due = err != nil; due && t.ctx.Err() == nil {
			slog.Warn("the log in the store could not be shortened; this will be tried again", "error", err)
		}
	}
}

// eraseFromLog leaves nothing in the log that Badger no longer has.
func (m *Manifest) eraseFromLog() error {
	t := m.term.Load()
	if t == nil {
		return nil
	}
	position, err := m.checkpointLog(t)
	if err == nil && t.sleep(t.TrimDelay) {
		err = m.log.Trim(t.ctx, position)
	}
	return cmp.Or(m.Primary(), err)
}

// checkpointLog writes all of the manifest to the store. Commits go on meanwhile.
func (m *Manifest) checkpointLog(t *term) (commitlog.Position, error) {
	m.copying.Lock()
	defer m.copying.Unlock()
	m.writing.Lock()
	err := m.settle()
	txn, position := m.db.NewTransaction(false), m.Position()
	m.writing.Unlock()
	defer txn.Discard()
	if err != nil {
		return position, err
	}
	t.replayBytes.Store(0)
	size, err := m.writeCheckpoint(t.ctx, txn, position)
	t.checkpointBytes.Store(size)
	return position, err
}

func (m *Manifest) writeCheckpoint(ctx context.Context, txn *badger.Txn, position commitlog.Position) (size int64, err error) {
	err = m.log.WriteCheckpoint(ctx, position, func(w io.Writer) (err error) {
		defer fault.Recover(&err)
		buffered := bufio.NewWriterSize(w, 64<<10)
		if size, err = copyKeys(buffered, txn, nil, nil); err != nil {
			return err
		}
		// Badger's iterators stop silently at a damaged block, and a checkpoint that lacks keys would replace a whole one.
		return cmp.Or(m.db.VerifyChecksum(), buffered.Flush())
	})
	return size, err
}
