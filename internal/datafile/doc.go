// Package datafile turns plain Arrow arrays into Parquet files and back.
//
// The files are standard Parquet, but flightd reads them through an index of its own in the
// footer, which places and checksums every column chunk. docs/data-files.md gives the format.
package datafile

// The usual limits of a row group.
const (
	GroupRows  = 8192
	GroupBytes = 16 << 20
)
