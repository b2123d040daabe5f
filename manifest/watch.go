package manifest

import "flightd/internal/snapshot"

// Superseded returns a channel that is closed once a version is no longer its table's latest. It may be closed
// sooner.
func (m *Manifest) Superseded(s *snapshot.Snapshot) <-chan struct{} {
	m.pins.Lock() // publish holds it too, so no commit falls between the check and the wait.
	defer m.pins.Unlock()
	if head := m.Catalog().Head(s.Name, s.Table); head == nil || head.Version != s.Version {
		closed := make(chan struct{})
		close(closed)
		return closed
	}
	if m.watched[s.Table] == nil {
		m.watched[s.Table] = make(chan struct{})
	}
	return m.watched[s.Table]
}

// wake closes a table's channel, if it has one. The caller holds m.pins.
func (m *Manifest) wake(table snapshot.TableID) {
	if waiting := m.watched[table]; waiting != nil {
		close(waiting)
		delete(m.watched, table)
	}
}
