package layout

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/snapshot"
	"flightd/internal/value"
)

func TestPlans(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			runScript(t, string(text))
		})
	}
}

func TestTheWorkedExample(t *testing.T) {
	page, err := os.ReadFile("../docs/clustering.md")
	require.NoError(t, err)
	var text string
	for _, block := range regexp.MustCompile("(?s)```text\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		text += block[1]
	}
	require.Contains(t, text, "optimize")
	runScript(t, text)
}

// runScript runs commands, and compares what each prints with the indented lines after it.
// testdata/README.md lists the commands.
func runScript(t *testing.T, text string) {
	s := &script{t: t}
	for _, at := range regexp.MustCompile(`(?m)^(\w.*)\n((?:  .*\n)*)`).FindAllStringSubmatchIndex(text, -1) {
		command, want := text[at[2]:at[3]], text[at[4]:at[5]]
		var got string
		for _, line := range s.run(command) {
			got += "  " + line + "\n"
		}
		assert.Equal(t, want, got, "line %d: %s", 1+strings.Count(text[:at[0]], "\n"), command)
	}
}

type script struct {
	*table
	t    *testing.T
	plan Plan
	// args holds the arguments of the current command that have not been used yet.
	args map[string]string
}

func (s *script) run(command string) (output []string) {
	command, where, _ := strings.Cut(command, " where ")
	words := strings.Fields(command)
	s.args = map[string]string{}
	for _, word := range words[1:] {
		name, arg, _ := strings.Cut(word, "=")
		s.args[name] = cmp.Or(arg, "true")
	}
	switch words[0] {
	case "table":
		s.table = newTable()
		s.alter()
	case "alter":
		s.alter()
	case "append":
		size, x, y, partition := s.number("size", "1MiB"), s.span("x"), s.span("y"), s.arg("partition", "")
		for range s.number("files", "1") {
			s.add(size, x, y).Partition = value.Key(partition)
		}
	case "run":
		s.addRun()
	case "delete":
		ids, percent := s.span("files"), s.number("percent", "")
		for id := ids[0]; id <= ids[1]; id++ {
			s.delete(s.File(snapshot.FileID(id)), float64(percent)/100)
		}
	case "commit":
		s.commit()
	case "optimize":
		output = s.optimize(where)
	case "labels":
		output = s.labels()
	default:
		s.t.Fatalf("unknown command %q", command)
	}
	require.Empty(s.t, s.args, "unknown arguments in %q", command)
	return output
}

func (s *script) arg(name, otherwise string) string {
	defer delete(s.args, name)
	return cmp.Or(s.args[name], otherwise)
}

func (s *script) number(name, otherwise string) int64 {
	n, err := humanize.ParseBytes(s.arg(name, otherwise))
	require.NoError(s.t, err, name)
	return int64(n)
}

// span reads a range such as 0-499, or one number.
func (s *script) span(name string) (ends span) {
	low, high, _ := strings.Cut(s.arg(name, "0-999"), "-")
	_, err := fmt.Sscan(low+" "+cmp.Or(high, low), &ends[0], &ends[1])
	require.NoError(s.t, err, name)
	return ends
}

func leavesOf(names string) (leaves []column.Leaf) {
	for name := range strings.SplitSeq(names, ",") {
		if leaf, ok := map[string]column.Leaf{"x": x, "y": y}[name]; ok {
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}

func (s *script) alter() {
	if keys := s.arg("cluster_by", ""); keys != "" {
		s.ClusterBy, s.ClusterByAuto = leavesOf(keys), keys == "auto"
	}
	changes := snapshot.PropertyChanges{}
	for name := range s.args {
		changes[name] = s.arg(name, "")
	}
	var err error
	s.Properties, err = s.Properties.With(changes)
	require.NoError(s.t, err)
}

func (s *script) addRun() {
	grid, size, groups, sealed := s.arg("files", "1x1"), s.number("size", "1MiB"), s.number("groups", "0"), s.number("sealed_at", "0")
	var columns, rows int64
	_, err := fmt.Sscanf(grid, "%dx%d", &columns, &rows)
	require.NoError(s.t, err)
	for _, f := range s.addGrid(columns, rows, size, s.span("x"), s.span("y")) {
		f.Groups, f.Cluster.SealedBytes = cmp.Or(int(groups), f.Groups), sealed
	}
}

// commit replaces the files of each bin of the last plan with one file that holds all their rows.
func (s *script) commit() {
	for _, bin := range s.plan.Bins {
		f := s.add(bin.Bytes())
		f.Cluster = new(*bin.Cluster)
		f.Cluster.Fingerprint = bin.Fingerprint
		for _, input := range bin.Files {
			s.Snapshot = s.Apply(snapshot.Edit{Remove: []snapshot.FileID{input.ID}})
		}
	}
}

func (s *script) optimize(where string) (lines []string) {
	r := Request{
		Full: s.arg("full", "") != "", Purge: s.arg("purge", "") != "",
		MaxBytes: s.number("max_bytes", "0"), ExtraRows: s.number("extra_rows", "0"),
		Learning: Learning{Keys: leavesOf(s.arg("filtered", "")), Refit: map[snapshot.FileID]bool{}},
	}
	if s.args["refit"] != "" {
		for ids := s.span("refit"); ids[0] <= ids[1]; ids[0]++ {
			r.Learning.Refit[snapshot.FileID(ids[0])] = true
		}
	}
	if where != "" {
		var err error
		r.Where, err = expr.ParseFilter(where, nil, s.Schema.Fields())
		require.NoError(s.t, err)
	}
	s.plan = s.pick(r)
	for _, bin := range s.plan.Bins {
		verb := "cluster"
		if bin.GroupSizes != nil {
			verb = "concatenate"
		} else if bin.Cluster == nil {
			verb = "copy"
		}
		lines = append(lines, verb+" "+idRanges(bin.Files))
	}
	return append(lines, s.plan.Reasons...)
}

func (s *script) labels() (lines []string) {
	for _, bin := range s.plan.Bins {
		line := fmt.Sprintf("cube %d, row groups of %d", bin.Cluster.Cube, bin.GroupRows)
		if bin.Cluster.SealedBytes > 0 {
			line += ", sealed"
		}
		if bin.Fingerprint != 0 {
			line += ", settled"
		}
		lines = append(lines, line)
	}
	return lines
}

// idRanges formats the ids 1, 2, 3 and 5 as "1-3 5".
func idRanges(files []*snapshot.File) string {
	var ranges []string
	for from, to := 0, 0; from < len(files); from = to + 1 {
		for to = from; to+1 < len(files) && files[to+1].ID == files[to].ID+1; {
			to++
		}
		text := strconv.Itoa(int(files[from].ID))
		if to > from {
			text += "-" + strconv.Itoa(int(files[to].ID))
		}
		ranges = append(ranges, text)
	}
	return strings.Join(ranges, " ")
}
