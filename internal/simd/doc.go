// Package simd holds loops over slices that use vector instructions where the processor has them: AVX2, on amd64.
//
// Each loop has a portable twin, which defines its result, serves other processors and takes the values that do not
// fill a vector. A seeded test holds the two equal. The assembly checks no bounds, so the Go function that calls it must.
package simd
