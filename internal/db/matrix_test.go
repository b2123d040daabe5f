package db_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/inspect"
	. "flightd/internal/servertest"
)

var kinds = []string{"overwrite", "overwrite where", "overwrite partitions", "truncate", "append", "update", "delete", "upsert", "merge", "optimize"}

// writeOf returns a statement of a kind that targets one row of seed, or its partition.
func writeOf(kind string, target Row, v int64) Statement {
	row, it := R(target.ID, target.P, v), IDs(target.ID, target.ID)
	return map[string]Statement{
		"overwrite":            Overwrite(row),
		"overwrite where":      OverwriteWhere(it, row),
		"overwrite partitions": OverwritePartitions(row),
		"truncate":             Truncate(),
		"append":               Append(row),
		"update":               Update(it, v),
		"delete":               Delete(it),
		"upsert":               Upsert(row),
		"merge":                Merge(nil, row),
		"optimize":             Optimize().With("where", InPartition(target.P).SQL),
	}[kind]
}

// A distance is how far the earlier write's target is from the later one's.
type distance int

const (
	sameRow distance = iota
	samePartition
	otherPartition
)

var targets = [...]Row{sameRow: R(3, 1, 0), samePartition: R(4, 1, 0), otherPartition: R(13, 2, 0)}

func (d distance) String() string {
	return [...]string{"same row", "same partition", "other partition"}[d]
}

// The tables of docs/transactions.md. An entry lists the distances at which the later write
// conflicts: r for the same row, p for the same partition, o for another. The first is for an
// update, delete, upsert or merge, and the second for an optimize. Any other later write commits.
var matrices = map[string]map[string][2]string{
	"rows": {
		"overwrite":            {"rpo", "rpo"},
		"truncate":             {"rpo", "rpo"},
		"overwrite partitions": {"rp", "rp"},
		"overwrite where":      {"r", ""},
		"append":               {"r", ""},
		"update":               {"r", ""},
		"delete":               {"r", ""},
		"upsert":               {"r", ""},
		"merge":                {"r", ""},
		"optimize":             {"", "rp"},
	},
	"partition": {
		"overwrite":            {"rpo", "rpo"},
		"truncate":             {"rpo", "rpo"},
		"overwrite partitions": {"rp", "rp"},
		"overwrite where":      {"rp", "rp"},
		"append":               {"rp", "rp"},
		"update":               {"rp", "rp"},
		"delete":               {"rp", "rp"},
		"upsert":               {"rp", "rp"},
		"merge":                {"rp", "rp"},
		"optimize":             {"rp", "rp"},
	},
}

func conflicts(scope, earlier, later string, d distance) bool {
	switch entry, letter := matrices[scope][earlier], "rpo"[d:d+1]; later {
	case "update", "delete", "upsert", "merge":
		return strings.Contains(entry[0], letter)
	case "optimize":
		return strings.Contains(entry[1], letter)
	}
	return false
}

func TestConflictMatrices(t *testing.T) {
	t.Parallel()
	for scope := range matrices {
		for how, open := range openers {
			t.Run(scope+"/"+how, func(t *testing.T) {
				t.Parallel()
				s := Start(t, Disk)
				fill(s, "t", "conflict_scope", scope)
				for _, later := range kinds {
					if how == "alone" && later == "truncate" {
						continue // It is over as soon as it starts.
					}
					for _, earlier := range kinds {
						for d := range distance(len(targets)) {
							t.Run(fmt.Sprintf("%s then %s/%v", earlier, later, d), func(t *testing.T) {
								includesConcurrentRows := scope == "rows" && how == "alone"
								testCell(s.In(t), open, earlier, later, d, conflicts(scope, earlier, later, d) && !includesConcurrentRows)
							})
						}
					}
				}
				s.RequireClean("t")
			})
		}
	}
}

func testCell(s *Server, open opener, earlier, later string, d distance, conflict bool) {
	s.Must("t", restore(3))
	first, second := writeOf(earlier, targets[d], 100), writeOf(later, targets[sameRow], 2000)
	commit := open(s, "t", second)
	won := s.Must("t", first)
	if earlier == "optimize" {
		require.Equal(s.T, 2, won.FilesRemoved)
	}
	if err := commit(); conflict {
		requireConflict(s.T, err, won.Version, strings.Fields(earlier)[0])
		require.Equal(s.T, After(seed, first), s.Rows("t"))
	} else {
		require.NoError(s.T, err)
		require.Equal(s.T, After(seed, first, second), s.Rows("t"))
	}
	if later == "optimize" && !conflict && !conflicts("rows", earlier, later, d) {
		last := Ask[inspect.History](s.Session, "t", Action("history", "limit", 1)).Commits[0]
		require.EqualValues(s.T, []any{won.Version + 1, "optimize"}, []any{last.Version, string(last.Operation)})
	}
}

func TestDeletesCarryOverAnOptimize(t *testing.T) {
	t.Parallel()
	// Each removes rows of both inputs, and the second all of one.
	for _, removal := range []Statement{Delete(IDs(2, 3)), Delete(IDs(1, 5)), Delete(InPartition(1)), Update(IDs(1, 5), 50)} {
		tests := map[string]func(*testing.T, *Server, string){}
		for how, open := range openers {
			tests["optimize last, "+how] = func(t *testing.T, s *Server, name string) {
				commit := open(s, name, Optimize())
				s.Must(name, removal, Append(R(3, 1, 77)))
				require.NoError(t, commit())
				require.Equal(t, After(seed, removal, Append(R(3, 1, 77))), s.Rows(name))
			}
		}
		tests["optimize first, twice"] = func(t *testing.T, s *Server, name string) {
			commit := inTransaction(s, name, removal)
			s.Must(name, Optimize(), Append(R(30, 2, 6)), alter("cluster_by", "id"))
			require.Positive(t, s.Must(name, Optimize().With("full", true)).FilesRemoved)
			require.NoError(t, commit())
			require.Equal(t, After(seed, removal, Append(R(30, 2, 6))), s.Rows(name))
		}
		t.Run(removal.String(), func(t *testing.T) { scenarios(t, tests) })
	}
}
