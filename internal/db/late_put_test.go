package db_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"flightd/internal/fault"
	. "flightd/internal/servertest"
	"flightd/internal/store"
)

type far struct{ store.Store }

func (far) Remote() bool { return true }

// An object store may finish a put whose sender has given up on it, and has even deleted the object.
func TestAPutThatLandsAfterItsWriteFailedIsDeleted(t *testing.T) {
	t.Parallel()
	s := Start(t, func(t testing.TB, dir string) store.Store { return far{Disk(t, dir)} })
	s.Must("t", Create(), Append(seed...))
	inFlight, landed := make(chan string, 1), make(chan error, 1)
	s.Store.Intercept(func(op Op, do func() error) error {
		if createsDataFile(op) {
			inFlight <- op.Path
			return fault.Unavailable("the put timed out")
		}
		err := do()
		if op.Kind == "Delete" && len(inFlight) > 0 {
			w, err := s.Store.Store.Create(context.Background(), <-inFlight)
			if err == nil {
				err = w.Finish()
			}
			landed <- err
		}
		return err
	})
	RequireCode(t, s.Try("t", Append(seed...)), codes.Unavailable)
	require.NoError(t, <-landed)
	s.RequireClean("t")
}
