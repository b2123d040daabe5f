package commitlog

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"flightd/internal/store"
)

// Writer is the primary's end of a log, for one epoch. It is not safe for concurrent use.
type Writer struct {
	log Log
	// last is the position of the last entry that was sent.
	last Position
	// unsettled is that entry's file, while it is unknown whether the store has it.
	//
	// INVARIANT: a writer never sends two different files for one slot. So a request that arrives late, even after
	// its slot was trimmed, can only repeat history.
	unsettled []byte
	ended     bool
}

// TakeOver makes a server the primary, by writing the slot after a position with a higher epoch. It fails with
// ErrNotPrimary if that position is not the end of the log. After any failure, read on and decide again.
func (l Log) TakeOver(ctx context.Context, end Position, primary Server) (*Writer, error) {
	first := Position{Log: end.Log, Slot: end.Slot + 1, Epoch: end.Epoch + 1, Term: rand.Text(), Primary: primary, Fences: end.Fences}
	if !end.SteppedDown {
		first.Fences = append(slices.Clip(first.Fences), first.Slot)
	}
	w := &Writer{log: l, last: end}
	if err := w.send(ctx, Entry{Position: first}); w.ended {
		return nil, ErrNotPrimary
	} else if err != nil {
		return nil, err
	}
	// The slot may have been free only because it was trimmed. Later slots need no such check: whoever takes one
	// from this writer makes it a fence.
	if covered, err := l.isCovered(ctx, first.Slot); err != nil {
		return nil, err
	} else if covered {
		return nil, ErrNotPrimary
	}
	return w, nil
}

// Position returns the position of the last entry that was sent.
func (w *Writer) Position() Position { return w.last }

// Ended reports whether the writer has stepped down, or has learned that another server took over.
func (w *Writer) Ended() bool { return w.ended }

// Append writes the next entry, in one request. An empty one is a heartbeat, whose success shows that the writer was
// still the primary when it was called. After ErrUncertain, Settle must succeed before the next Append.
func (w *Writer) Append(ctx context.Context, body []byte) error {
	next := w.last
	next.Slot++
	return w.send(ctx, Entry{next, body})
}

// StepDown writes the epoch's last entry. The writer has ended even if that fails.
func (w *Writer) StepDown(ctx context.Context) error {
	defer func() { w.ended = true }()
	next := w.last
	next.Slot, next.SteppedDown = next.Slot+1, true
	return w.send(ctx, Entry{Position: next})
}

func (w *Writer) send(ctx context.Context, e Entry) error {
	if w.ended {
		return ErrNotPrimary
	} else if w.unsettled != nil {
		return errors.New("the log's last entry is not settled")
	}
	content, err := encodeEntry(w.last, e)
	if err != nil {
		return err
	}
	w.last, w.unsettled = e.Position, content
	if err = w.Settle(ctx); err != nil && w.unsettled != nil {
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	return err
}

// Settle sends the last entry again if its outcome is unknown, and returns nil once the log has it.
func (w *Writer) Settle(ctx context.Context) error {
	if w.ended {
		return ErrNotPrimary
	} else if w.unsettled == nil {
		return nil
	}
	st, name := w.log.Store, entryPath(w.last.Slot)
	err := store.PutNew(ctx, st, name, w.unsettled)
	if errors.Is(err, fs.ErrExist) {
		stored := make([]byte, len(w.unsettled))
		if err = st.ReadAt(ctx, name, stored, 0); isGone(err) || err == nil && !bytes.Equal(stored, w.unsettled) {
			return w.depose(ctx)
		}
	}
	if err == nil {
		err = st.SyncDir(ctx, EntryDir)
	}
	if err == nil {
		w.unsettled = nil
	}
	return err
}

// depose ends a writer whose slot holds another's entry.
func (w *Writer) depose(ctx context.Context) error {
	w.ended = true
	// If the slot was trimmed, it may have held this writer's entry before.
	if covered, err := w.log.isCovered(ctx, w.last.Slot); err != nil || covered {
		return errTakenOver
	}
	w.unsettled = nil
	return ErrNotPrimary
}
