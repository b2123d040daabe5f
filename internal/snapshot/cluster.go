package snapshot

import "flightd/internal/column"

// Cluster says how OPTIMIZE laid a file out.
type Cluster struct {
	// Keys and Layout are those that the rewrite was planned under. Keys are sorted, as their
	// order makes no difference.
	Keys   []column.Leaf `cbor:"1,keyasint"`
	Layout Layout        `cbor:"2,keyasint"`
	// Cube is shared by the files of one cube, and Run by those of one rewrite.
	Cube uint64 `cbor:"3,keyasint"`
	Run  uint64 `cbor:"4,keyasint"`
	// Quantiles holds, for each key, a few evenly spaced values as value.Value encodes them.
	// INVARIANT: they come from this file's own rows, so rewriting the file erases them.
	Quantiles [][]byte `cbor:"5,keyasint,omitempty"`
	// TargetBytes is the size that the file was meant to have. It keeps OPTIMIZE from merging a file that is small
	// only because it compressed well.
	TargetBytes int64 `cbor:"6,keyasint,omitempty"`
	// SealedBytes is the size that the cube was expected to have, if this rewrite filled it.
	SealedBytes int64 `cbor:"7,keyasint,omitempty"`
	// Fingerprint is set by the last rewrite of a plan that left nothing undone. It is a
	// fingerprint of the properties that the plan was made under.
	Fingerprint uint32 `cbor:"8,keyasint,omitempty"`
	// FilterCount is, under the Learned layout, how many filters the table had ever had when the rewrite was planned.
	FilterCount int64 `cbor:"9,keyasint,omitempty"`
	// Fit is set by a learned rewrite that was large, or that laid files out again.
	Fit *Fit `cbor:"10,keyasint,omitempty"`
}

// Fit holds the predicted shares of a table's rows that its filters read before and after an OPTIMIZE.
type Fit struct {
	Before float32 `cbor:"1,keyasint"`
	After  float32 `cbor:"2,keyasint"`
}
