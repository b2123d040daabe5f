package store

// startSync does nothing, as macOS has no call for it.
func (w *diskWriter) startSync() {}
