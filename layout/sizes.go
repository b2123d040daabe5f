package layout

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/snapshot"
)

const (
	minTargetBytes = 1 << 20
	maxTargetBytes = 256 << 20
	// minColumnBytes keeps a wide table's files from having few rows. A file costs time and
	// statistics for every column, whatever its rows.
	minColumnBytes = 8 << 10
	minGroupRows   = 1024
	maxGroupRows   = 8192
	// columnGroupRows is the least rows of a row group for each column. A filter tests few columns, but
	// each row group that it reads costs time in all of them, and dictionaries need rows to repeat in.
	columnGroupRows = 20
)

// TargetFileBytes returns the size of OPTIMIZE's files. By default, both their size and their
// number grow as the square root of the table's decoded size, which no rewrite changes.
func TargetFileBytes(s *snapshot.Snapshot, p snapshot.Properties) int64 {
	if p.TargetFileBytes > 0 {
		return p.TargetFileBytes
	}
	var plain int64
	for f := range s.Files() {
		plain += plainBytes(f)
	}
	const step = minTargetBytes / 4 // Rounding keeps the target from changing with every append.
	bytes := max(int64(math.Sqrt(float64(plain)*(12<<10))), int64(len(s.Schema.Columns))*minColumnBytes)
	return min(max(bytes/step*step, minTargetBytes), maxTargetBytes)
}

// GroupRows returns the rows in a row group of a fully clustered table. Small tables get finer
// groups, so that they have enough of them to skip.
func GroupRows(tableRows int64, columns int) int {
	return min(max(int(maxGroupRows*math.Sqrt(float64(tableRows)/10e6)), minGroupRows, columns*columnGroupRows), maxGroupRows)
}

func liveShare(f *snapshot.File, bytes int64) int64 {
	if f.Deleted == nil {
		return bytes
	}
	return int64(float64(bytes) * float64(f.LiveRows()) / float64(f.Rows))
}

func diskBytes(f *snapshot.File) int64  { return f.Bytes }
func liveBytes(f *snapshot.File) int64  { return liveShare(f, f.Bytes) }
func plainBytes(f *snapshot.File) int64 { return liveShare(f, f.PlainBytes) }

// dataBytes is about what a file's rows take once rewritten. A tiny file is mostly overhead.
func dataBytes(f *snapshot.File) int64 {
	return liveShare(f, min(f.Bytes-f.Footer.Bytes, f.PlainBytes))
}

// leastRowBytes is what a decoded row takes even if it is all null, as it is in columns that
// were added after its file was written.
func leastRowBytes(fields []arrow.Field) (total int64) {
	for _, field := range fields {
		switch t := field.Type.(type) {
		case arrow.FixedWidthDataType:
			total += int64(t.BitWidth() / 8)
		case *arrow.StructType:
			total += leastRowBytes(t.Fields())
		case *arrow.FixedSizeListType:
			total += int64(t.Len()) * leastRowBytes(t.Fields())
		default:
			total += 4
		}
	}
	return total
}
