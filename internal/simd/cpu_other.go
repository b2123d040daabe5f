//go:build !amd64

package simd

// hasAVX2 is a constant here, so the compiler drops the calls of assembly, and those functions need no body.
const hasAVX2 = false
