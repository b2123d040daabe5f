package snapshot

import (
	"cmp"
	"iter"
	"sync"

	"github.com/tidwall/btree"
)

// Map is an immutable sorted map. A changed copy shares all that it did not change, so it
// costs the change and not the size. The zero Map is empty.
type Map[K cmp.Ordered, V any] struct {
	shared *sharedTree[K, V]
}

type sharedTree[K cmp.Ordered, V any] struct {
	// copying is held around Copy, which writes a copy-on-write id to its source. Readers do not read that id.
	copying sync.Mutex
	tree    *btree.Map[K, V]
}

// Get returns the value of key, or the zero V.
func (m Map[K, V]) Get(key K) (value V) {
	if m.shared != nil {
		value, _ = m.shared.tree.Get(key)
	}
	return value
}

// Values yields the values in order of key.
func (m Map[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		if m.shared != nil {
			m.shared.tree.Scan(func(_ K, value V) bool { return yield(value) })
		}
	}
}

// With returns a copy of the map as change leaves it.
func (m Map[K, V]) With(change func(*btree.Map[K, V])) Map[K, V] {
	tree := new(btree.Map[K, V])
	if m.shared != nil {
		m.shared.copying.Lock()
		tree = m.shared.tree.Copy()
		m.shared.copying.Unlock()
	}
	change(tree)
	return Map[K, V]{&sharedTree[K, V]{tree: tree}}
}

// Len counts the entries.
func (m Map[K, V]) Len() int {
	if m.shared == nil {
		return 0
	}
	return m.shared.tree.Len()
}
