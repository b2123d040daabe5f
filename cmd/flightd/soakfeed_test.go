package main

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/client"
	. "flightd/internal/servertest"
)

// followChanges keeps a copy of a table from its change feed alone. The function that it returns waits for a version,
// stops following, and returns the copy.
func followChanges(s Session, table string) func(version int64) []Row {
	ctx, cancel := context.WithCancel(s.T.Context())
	feed, err := s.Client.Get(ctx, client.Object{"table": table, "initial_scan": true, "follow": true})
	require.NoError(s.T, err)
	copies, reached, ended := map[Row]int{}, make(chan int64, 1), make(chan error)
	go func() {
		defer feed.Release()
		for feed.Next() {
			columns := feed.RecordBatch().Columns()
			for i := range columns[0].Len() {
				cell := func(c int) int64 { return columns[c].(*array.Int64).Value(i) }
				row, kind := R(cell(0), cell(1), cell(2)), columns[3].ValueStr(i)
				if kind == "insert" || kind == "update_postimage" {
					copies[row]++
				} else if copies[row]--; copies[row] == 0 {
					delete(copies, row)
				}
			}
			var mark struct{ Through int64 }
			if json.Unmarshal(feed.LatestAppMetadata(), &mark) == nil {
				select {
				case <-reached:
				default:
				}
				reached <- mark.Through
			}
		}
		ended <- feed.Err()
	}()
	return func(version int64) (rows []Row) {
		for through := int64(0); through < version; {
			select {
			case through = <-reached:
			case err := <-ended:
				require.FailNow(s.T, "the feed ended", "%v", err)
			}
		}
		cancel()
		require.Error(s.T, <-ended)
		for row, count := range copies {
			require.Positive(s.T, count, "the feed removed %v, which it never added", row)
			rows = append(rows, slices.Repeat([]Row{row}, count)...)
		}
		return Sorted(rows)
	}
}
