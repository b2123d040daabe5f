package snapshot

import "flightd/internal/expr"

// Cluster says how OPTIMIZE laid a file out.
type Cluster struct {
	// Keys and Layout are those that the rewrite was planned under.
	Keys   []expr.Leaf `cbor:"1,keyasint"`
	Layout Layout      `cbor:"2,keyasint"`
	// Cube is shared by the files of one cube, and Run by those of one rewrite.
	Cube uint64 `cbor:"3,keyasint"`
	Run  uint64 `cbor:"4,keyasint"`
}
