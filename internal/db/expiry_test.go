package db_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/auth"
	"flightd/internal/db"
	"flightd/internal/maintain"
	. "flightd/internal/servertest"
)

func TestExpiryIsPaced(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk)
	s.Must("t", Create("expire_where", "v = 9"))
	s.Must("other", Create())
	for name, c := range map[string]struct {
		rows  int64
		takes time.Duration
		err   error
		looks int
	}{
		"statistics rule out every row": {takes: time.Microsecond, looks: 3600},
		"the filter must read rows":     {takes: time.Second, looks: 18},
		"rows expire all the time":      {rows: 1, looks: 63},
		"the filter fails":              {err: errors.New("overflow"), looks: 30},
	} {
		start, looks := time.Now(), 0
		now := start
		expirer := maintain.NewExpirer(s.DB.Txns.Manifest, func(_ context.Context, table string) (int64, error) {
			require.Equal(t, "t", table)
			now, looks = now.Add(c.takes), looks+1
			return c.rows, c.err
		}, time.Second, func() time.Time { return now })
		for ; now.Sub(start) < time.Hour; now = now.Add(time.Second) {
			expirer.Round(t.Context())
		}
		require.InDelta(t, c.looks, looks, 1, name)
	}
}

func TestExpiryReadsNothingWhileStatisticsRuleItOut(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, func(o *db.Options) { o.MaintenanceInterval = time.Hour })
	s.Must("t", Create("expire_where", "v < year(now()) - 5000"), Append(seed...))
	s.Store.Intercept(func(Op, func() error) error { return errors.New("the store was used") })
	rows, err := s.DB.DML.Expire(auth.With(t.Context(), auth.Owner), "t")
	s.Store.Intercept(nil)
	require.NoError(t, err)
	require.Zero(t, rows)
	require.Len(t, history(s, "t"), 2)
}
