// Package cast checks Arrow arrays of any encoding, and casts them to plain types without loss.
//
// A value that would change is refused, with its column and row. SQL's CAST, which rounds, is in expr.
package cast
