package indexer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/workload"
)

func TestAutoIndexesWastefulLookupsWhileTheyGoOn(t *testing.T) {
	s, now := newSimulation(), time.Now()
	s.append(1e6)
	longAgo := now.Add(-keepUnused)
	chooses := func(change func(*workload.Lookup)) bool {
		l := workload.Lookup{Leaf: column.Leaf{Column: 1}, Weight: 5, RowsRead: 5e6, RowsMatched: 5, Used: now}
		change(&l)
		return len(choose(s.Table, []workload.Lookup{l}, now)) == 1
	}
	require.True(t, chooses(func(*workload.Lookup) {}))
	for name, change := range map[string]func(*workload.Lookup){
		"too few look-ups":        func(l *workload.Lookup) { l.Weight, l.RowsRead = 2, 2e6 },
		"they find much":          func(l *workload.Lookup) { l.RowsMatched = 1e5 },
		"statistics do as well":   func(l *workload.Lookup) { l.Weight = 600 },
		"they have stopped":       func(l *workload.Lookup) { l.Used = longAgo },
		"the column is a key":     func(l *workload.Lookup) { l.Leaf.Column = 2 },
		"the column is not there": func(l *workload.Lookup) { l.Leaf.Column = 3 },
	} {
		require.False(t, chooses(change), name)
	}
	require.True(t, chooses(func(l *workload.Lookup) { l.Weight, l.Indexed = 600, now }), "the index is why they read little")
	require.False(t, chooses(func(l *workload.Lookup) { l.Weight, l.Indexed = 600, longAgo }))
}
