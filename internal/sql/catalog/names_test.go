package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLike(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		matches       bool
	}{
		{"s_les%", "SALES.2025", true}, {`a\_b`, "axb", false}, {`a\_b`, "a_b", true},
		{"a.*", "abc", false}, {"", "", true}, {"", "a", false}, {`a\`, `a\`, true}, {`\\`, `\`, true},
	} {
		matches, err := Like(c.pattern)
		require.NoError(t, err)
		require.Equal(t, c.matches, matches(c.name), "%+v", c)
	}
}

// FuzzParse requires an error with a position, or a statement that knows where each ? stands.
