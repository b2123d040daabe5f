package remote_test

import (
	"io"
	"io/fs"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
	"flightd/internal/store"
	"flightd/internal/store/remote/s3test"
)

// failing gives the faults, in order, to the requests that make an object.
func failing(faults ...s3test.Fault) func(*http.Request) s3test.Fault {
	return func(r *http.Request) (f s3test.Fault) {
		if r.Header.Get("If-None-Match") != "" && len(faults) > 0 {
			f, faults = faults[0], faults[1:]
		}
		return f
	}
}

func TestTheServerHasConditionalCreates(t *testing.T) {
	st, _ := open(t)
	require.NoError(t, store.CheckExclusive(t.Context(), st, "log"))
	require.Empty(t, list(t, st, "."))
}

func TestPutNewIsOnePutAtAnySize(t *testing.T) {
	st, network := open(t)
	requests := 0
	network.Break(func(*http.Request) s3test.Fault { requests++; return s3test.None })
	require.NoError(t, store.PutNew(t.Context(), st, "a", large))
	require.Equal(t, 1, requests)
	requireHolds(t, st, "a", large)
}

func TestALostAnswerIsToldFromAnotherWriter(t *testing.T) {
	for _, faults := range [][]s3test.Fault{{s3test.Lost}, {s3test.Conflict, s3test.Conflict}, {s3test.Lost, s3test.Conflict}} {
		st, network := open(t)
		for _, want := range []error{nil, fs.ErrExist} { // The content is the same, so it cannot tell them apart.
			network.Break(failing(faults...))
			require.ErrorIs(t, store.PutNew(t.Context(), st, "a", small), want)
		}
		requireHolds(t, st, "a", small)
	}
}

func TestALostAnswerToADeletedObjectIsUnknown(t *testing.T) {
	st, network := open(t)
	other, lose := new(s3test.Network).Open(t, st.Locate("")), failing(s3test.Lost)
	network.Break(func(r *http.Request) s3test.Fault {
		if r.Method == http.MethodHead {
			assert.NoError(t, other.Delete(t.Context(), "a"))
		}
		return lose(r)
	})
	err := store.PutNew(t.Context(), st, "a", small)
	require.ErrorIs(t, err, fault.ErrUnavailable)
	require.ErrorContains(t, err, "unknown who made it")
}

func TestAConflictAtTheEndOfAnUploadStartsAnother(t *testing.T) {
	for _, c := range []struct {
		faults []s3test.Fault
		starts int
		want   error
	}{
		{[]s3test.Fault{s3test.Conflict}, 2, nil},
		{[]s3test.Fault{s3test.Lost, s3test.Conflict}, 1, nil},
		{slices.Repeat([]s3test.Fault{s3test.Conflict}, 4), 4, fault.ErrUnavailable},
	} {
		st, network := open(t)
		network.Break(failing(c.faults...))
		starts := 0
		require.ErrorIs(t, store.Write(t.Context(), st.Add, "a", func(w io.Writer) error {
			starts++
			_, _ = w.Write(large[:partBytes+1]) // The next write returns its error too.
			_, err := w.Write(large[partBytes+1:])
			return err
		}), c.want)
		require.Equal(t, c.starts, starts)
		require.Empty(t, unfinished(t, st))
		if c.want == nil {
			requireHolds(t, st, "a", large)
		}
	}
}
