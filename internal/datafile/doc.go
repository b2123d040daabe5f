// Package datafile turns plain Arrow arrays into Parquet files and back.
//
// The files are standard Parquet, but flightd reads them through an index of its own in the
// footer, which holds the position and checksum of every column chunk. docs/data-files.md gives the format.
//
// Writer and Reader deal in files, row groups and that index. Beneath them, encoder and decoder
// turn one column of one row group into pages and back.
package datafile

// The usual limits of a row group.
const (
	GroupRows  = 8192
	GroupBytes = 16 << 20
)
