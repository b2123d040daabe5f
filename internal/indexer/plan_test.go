package indexer

import (
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

var schema = snapshot.NewSchema([]snapshot.Column{
	{ID: 1, Field: arrow.Field{Name: "id", Type: arrow.PrimitiveTypes.Int64}},
	{ID: 2, Field: arrow.Field{Name: "key", Type: arrow.PrimitiveTypes.Int64}},
}, arrow.Metadata{})

// simulation is a table whose steps are planned but read and write nothing.
type simulation struct {
	*manifest.Table
	lastID  snapshot.FileID
	indexed int64
}

func newSimulation() *simulation {
	definition := &snapshot.Definition{Schema: schema, ClusterBy: []column.Leaf{{Column: 2}}}
	return &simulation{Table: &manifest.Table{Snapshot: &snapshot.Snapshot{Definition: definition}}}
}

func (s *simulation) append(rows int64) {
	s.lastID++
	s.Snapshot = s.Apply(snapshot.Edit{Add: []*snapshot.File{{ID: s.lastID, Rows: rows, Groups: 1}}})
}

func (s *simulation) settle() {
	for {
		next := stepFor(s.Table, schema.Fields()[0].Column(), func(*snapshot.Index) bool { return false })
		if next.empty() {
			return
		}
		s.Indexes = slices.DeleteFunc(s.Indexes, func(x *snapshot.Index) bool { return slices.Contains(next.remove, x) })
		if s.lastID++; len(next.files) > 0 {
			s.Indexes, s.indexed = append(s.Indexes, describe(0, s.lastID, next.column, next.files)), s.indexed+rowsOf(next.files)
		}
	}
}

func TestSteadyAppendsKeepFewIndexFilesAtLittleCost(t *testing.T) {
	const appends = 600
	s := newSimulation()
	for range appends {
		s.append(1000)
		s.settle()
		require.LessOrEqual(t, float64(len(s.Indexes)), 1+math.Log(appends)/math.Log(growth))
	}
	require.Equal(t, s.Totals.LiveRows, Describe(s.Snapshot, s.Indexes)[0].Rows)
	require.Less(t, s.indexed, 15*s.Totals.LiveRows)
}

func TestIndexFilesHaveBoundedRows(t *testing.T) {
	s := newSimulation()
	for _, rows := range []int64{maxRows / 2, maxRows / 2, 2 * maxRows, maxRows / 2, 1} {
		s.append(rows)
	}
	s.settle()
	var rows []int64
	for _, x := range s.Indexes {
		rows = append(rows, x.Rows)
	}
	require.Equal(t, []int64{maxRows, 2 * maxRows, maxRows/2 + 1}, rows)
}
