package table

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/store"
)

// It finds the methods by their type, so that a new way to write cannot miss the fence.
func TestEveryWayToWriteIsFenced(t *testing.T) {
	t.Parallel()
	shared := store.NewDisk(t.TempDir())
	db, err := Open(t.Context(), Options{Dir: t.TempDir(), Store: shared, MemoryBytes: 1 << 30, UpkeepInterval: time.Millisecond})
	require.NoError(t, err)
	require.NoError(t, store.Put(t.Context(), shared, markerPath(recoveryGap), nil))
	time.Sleep(shutOutAfter * time.Millisecond)

	ways := 0
	for method := range reflect.TypeFor[store.Store]().Methods() {
		call := reflect.ValueOf(db.store).MethodByName(method.Name).Interface()
		if start, writes := call.(func(context.Context, string) (store.Writer, error)); writes {
			w, err := start(t.Context(), method.Name)
			if ways++; err == nil {
				err = w.Finish()
				w.Abort()
			}
			require.ErrorContains(t, err, "another server", method.Name)
		}
	}
	require.GreaterOrEqual(t, ways, 3)
	require.ErrorContains(t, db.Close(), "another server")
}
