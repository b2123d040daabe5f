package datafile

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"flightd/internal/vec"
	"flightd/skip"
)

// maxFooterBound is the longest string bound that the footer takes.
const maxFooterBound = 60

// setFooterStats gives other readers a leaf's counts of nulls and NaNs, and its bounds where they
// are safe to skip on.
func setFooterStats(meta *metadata.ColumnChunkMetaDataBuilder, values validValues, b skip.Bounds) {
	var stats metadata.EncodedStatistics
	stats.SetNullCount(b.Nulls)
	if values.rows.Len() > 0 && b.NaNs == 0 {
		if least, greatest, ok := footerBounds(values, b); ok {
			stats.SetMin(least).SetMax(greatest)
		}
	}
	meta.SetStats(stats)
	if arrow.IsFloating(values.rows.DataType().ID()) {
		// Without it, a reader must assume that there are NaNs.
		meta.Contents().MetaData.Statistics.NanCount = new(b.NaNs)
	}
	if stats.HasMax && values.physical == parquet.Types.ByteArray {
		// The bound may be one that skip has truncated.
		meta.Contents().MetaData.Statistics.IsMaxValueExact = new(false)
	}
}

// footerBounds returns bounds in the PLAIN encoding. Those of times and decimals come from
// the stored values, which may be in another unit than b's.
func footerBounds(values validValues, b skip.Bounds) (least, greatest []byte, ok bool) {
	// Integers are stored as they are.
	if arrow.IsInteger(values.rows.DataType().ID()) {
		width := values.physical.ByteSize()
		return plain(b.Min.Words()[0])[:width], plain(b.Max.Words()[0])[:width], true
	}
	switch values.physical {
	case parquet.Types.Boolean:
		return []byte{byte(b.Min.Float())}, []byte{byte(b.Max.Float())}, true
	case parquet.Types.Float:
		return floatBounds[float32](b)
	case parquet.Types.Double:
		return floatBounds[float64](b)
	case parquet.Types.Int32:
		return integerBounds(vec.View[int32](values.buffers[0]))
	case parquet.Types.Int64:
		return integerBounds(vec.View[int64](values.buffers[0]))
	}
	if _, decimal := values.convert.(decimalAsBytes); decimal {
		return decimalBounds(values.buffers[0], values.width)
	}
	// A float16 is not text, and so gets no bounds.
	low, high := b.Min.Text(), b.Max.Text()
	ok = b.Min.IsText() && b.Max.IsText() && max(len(low), len(high), values.width) <= maxFooterBound
	return []byte(low), []byte(high), ok
}

// plain returns a number in the PLAIN encoding.
func plain[T vec.Number](v T) []byte { return vec.Raw([]T{v}) }

func integerBounds[T integer](stored []T) (_, _ []byte, ok bool) {
	least, greatest := boundsOf(stored)
	return plain(least), plain(greatest), true
}

// floatBounds makes a bound of zero cover both zeros, as Parquet asks.
func floatBounds[T float32 | float64](b skip.Bounds) (_, _ []byte, ok bool) {
	least, greatest := b.Min.Float(), b.Max.Float()
	if least == 0 {
		least = math.Copysign(0, -1)
	}
	if greatest == 0 {
		greatest = 0
	}
	return plain(T(least)), plain(T(greatest)), true
}

// decimalBounds orders big-endian signed integers.
func decimalBounds(stored []byte, size int) (least, greatest []byte, ok bool) {
	less := func(a, b []byte) bool {
		return int8(a[0]) < int8(b[0]) || a[0] == b[0] && string(a) < string(b)
	}
	least, greatest = stored[:size], stored[:size]
	for value := range slices.Chunk(stored, size) {
		if less(value, least) {
			least = value
		} else if less(greatest, value) {
			greatest = value
		}
	}
	return slices.Clone(least), slices.Clone(greatest), true
}
