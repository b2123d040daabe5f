package txn

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/auth"
	"flightd/internal/budget"
	"flightd/internal/fault"
	"flightd/internal/store"
	"flightd/manifest"
)

func TestATableThatIsNeverCommittedLeavesNoColumnIDs(t *testing.T) {
	ctx, dir := auth.With(t.Context(), auth.Owner), t.TempDir()
	m, err := manifest.Open(dir, manifest.Options{})
	require.NoError(t, err)
	defer m.Close()
	disk := store.NewDisk(dir)
	env := &Env{Store: disk, Manifest: m, MayWrite: m.Primary, Memory: budget.New(budget.MinBytes), Deleter: &store.Deleter{Store: disk}}
	manager := NewManager(env, time.Hour)

	_, err = manager.RunStatement(ctx, Write{Table: "t"}, auth.Write, func(tt *TableTxn) (*Statement, error) {
		newID := manager.ColumnIDs(tt.Snapshot())
		require.Equal(t, []int32{1, 2}, []int32{newID(), newID()})
		return nil, fault.Invalid("a bad row")
	})
	require.ErrorIs(t, err, fault.ErrInvalid)
	require.Empty(t, manager.lastColumn)
}
