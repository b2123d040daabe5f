package column_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/testgen"
)

// Nodes are stored, so these numbers must never change.
func TestNodesFollowTheLineage(t *testing.T) {
	pair := testgen.Struct("x", text, "y", text)
	first := column.Field{Name: "s", Type: testgen.Struct("a", text, "b", text, "c", pair)}
	later := column.Field{Name: "s", Type: testgen.Struct("renamed", pair, "a", pair), Lineage: &column.Lineage{
		Width: 3, Members: []column.Member{{Number: 3, Physical: "c"}, {Number: -7, Physical: "a__c7"}},
	}}
	nodes := func(f column.Field) (all []int64) {
		for _, c := range f.Nodes() {
			all = append(all, c.Leaf.Node)
		}
		return all
	}
	require.Equal(t, []int64{0, 1, 2, 3, 7, 11}, nodes(first))
	require.Equal(t, []int64{0, 3, 7, 11, -7, -7 - 1<<31, -7 - 2<<31}, nodes(later))

	y, _ := column.Of([]column.Field{later}, column.Leaf{Node: 11})
	require.Equal(t, "s.renamed.y", y.Name)
	_, found := column.Of([]column.Field{later}, column.Leaf{Node: 1})
	require.False(t, found)
}
