//go:build race

package vec

// The race detector cannot see an array outlive its arena, so builds with it overwrite the
// memory on Reset, and tests then see wrong values.
func init() { poisons = true }
