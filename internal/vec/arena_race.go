//go:build race

package vec

// The race detector cannot see an array outlive its arena, so the builds that use it make sure
// that such an array is wrong.
func init() { spoilsLoans = true }
