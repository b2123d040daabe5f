package main

import (
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheArchitecturePageOrdersEveryPackage(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	require.NoError(t, err)
	rows := map[string]int{}
	for row, cell := range regexp.MustCompile("(?m)^\\| `[^|]*").FindAllString(string(page), -1) {
		for _, name := range strings.Split(strings.NewReplacer("|", "", "`", "", " ", "").Replace(cell), ",") {
			if !strings.HasSuffix(name, "/") {
				name = "internal/" + name
			}
			rows["flightd/"+strings.TrimSuffix(name, "/")] = row
		}
	}
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "flightd/...").Output()
	require.NoError(t, err)
	var packages []string
	for line := range strings.Lines(string(listing)) {
		names := strings.Fields(line)
		packages = append(packages, names[0])
		for _, imported := range names[1:] {
			if row, ours := rows[imported]; ours {
				assert.Greater(t, row, rows[names[0]], "%s imports %s", names[0], imported)
			}
		}
	}
	assert.ElementsMatch(t, packages, slices.Collect(maps.Keys(rows)))
}
