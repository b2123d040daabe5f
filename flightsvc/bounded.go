package flightsvc

import (
	"context"

	"flightd/internal/auth"
)

// generationSize bounds what clients that have vanished leave behind.
const generationSize = 16 << 10

// ownedKey is a key that a client holds, and the id of the caller who got it. Other callers cannot use it.
type ownedKey struct{ caller, key string }

func owned(ctx context.Context, key string) ownedKey {
	caller, _ := auth.Caller(ctx) // Package transport runs no call without one.
	return ownedKey{caller.ID, key}
}

// boundedMap keeps two generations of entries, and drops the older when the newer is full. It never
// refuses an entry, because ADBC falls into autocommit when a begin fails.
type boundedMap[V any] struct{ newer, older map[ownedKey]V }

func (m *boundedMap[V]) put(key ownedKey, value V) {
	if m.newer == nil || len(m.newer) == generationSize {
		m.newer, m.older = map[ownedKey]V{}, m.newer
	}
	m.newer[key] = value
}

// take removes an entry and returns it.
func (m *boundedMap[V]) take(key ownedKey) (value V, found bool) {
	for _, generation := range []map[ownedKey]V{m.older, m.newer} {
		if v, has := generation[key]; has {
			delete(generation, key)
			value, found = v, true
		}
	}
	return value, found
}
