package txn

import "context"

// Reserve waits for the memory of something that a statement can load again, such as a merge's
// keys. The transaction calls unload when it needs the room, may become idle, or waits for a commit
// lock, whose holder may be waiting for this memory. It needs t.mu.
func (t *Txn) Reserve(ctx context.Context, bytes int64, unload func()) error {
	// A commit validates all of a transaction's statements, whose data need not fit together.
	if !t.keyMemory.TryGrow(bytes) {
		t.unloadAll()
		if err := t.keyMemory.Grow(ctx, bytes); err != nil {
			return err
		}
	}
	t.unloads = append(t.unloads, unload)
	return nil
}

func (t *Txn) unloadAll() {
	if len(t.unloads) == 0 {
		return
	}
	for _, unload := range t.unloads {
		unload()
	}
	t.unloads = nil
	t.keyMemory.Release()
}
