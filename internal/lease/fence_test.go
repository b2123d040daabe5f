package lease

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/store"
	"flightd/manifest"
)

// It finds the methods by their type, so that a new way to write cannot miss the fence.
func TestEveryWayToWriteIsFenced(t *testing.T) {
	t.Parallel()
	shared := store.NewDisk(t.TempDir())
	dir := t.TempDir()
	m, err := manifest.Open(dir, manifest.Options{})
	require.NoError(t, err)
	defer m.Close()
	l, _, err := Acquire(t.Context(), Options{Dir: dir, Manifest: m, Store: shared, Interval: time.Millisecond})
	require.NoError(t, err)
	require.NoError(t, store.Put(t.Context(), shared, filePath(takeOverGap), nil))
	time.Sleep(takeOverWait * time.Millisecond)

	ways := 0
	for method := range reflect.TypeFor[store.Store]().Methods() {
		call := reflect.ValueOf(l.Store()).MethodByName(method.Name).Interface()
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
	require.ErrorContains(t, l.Close(t.Context()), "another server")
}
