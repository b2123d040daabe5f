package expr

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Summary describes the values of one array.
type Summary struct {
	// Min and Max leave out nulls and NaNs, and are NULL if nothing is left or the type has no
	// order. Their text aliases the array's memory.
	Min, Max    Value
	Nulls, NaNs int
}

// Summarize reads a plain array once.
func Summarize(a arrow.Array) Summary {
	var s Summary
	valid := validityOf(a)
	if a.DataType().ID() == arrow.NULL {
		s.Nulls = a.Len()
	} else if !valid.full() {
		s.Nulls = a.Len() - bitutil.CountSetBits(valid.bitmap, valid.offset, a.Len())
	}
	if s.Nulls == a.Len() || !Orderable(a.DataType()) {
		return s
	}
	switch a := a.(type) {
	case *array.Float32:
		s.Min, s.Max, s.NaNs = floatExtremes(a.Values(), valid)
	case *array.Float64:
		s.Min, s.Max, s.NaNs = floatExtremes(a.Values(), valid)
	case *array.String, *array.Binary:
		s.Min, s.Max = textExtremes(a, valid)
	default:
		if storedAsInteger(a.DataType()) {
			s.Min, s.Max = integersOf(a).extremes(valid)
			break
		}
		for row := range a.Len() {
			s.add(peek(a, row))
		}
	}
	return s
}

func (s *Summary) add(v Value) {
	switch {
	case v.IsNull():
	case v.form == formFloat && v.bits == nanKey:
		s.NaNs++
	case s.Min.IsNull():
		s.Min, s.Max = v, v
	case Compare(v, s.Min) < 0:
		s.Min = v
	case Compare(v, s.Max) > 0:
		s.Max = v
	}
}

func floatExtremes[T float32 | float64](values []T, valid validity) (_, _ Value, nans int) {
	least, greatest := T(math.Inf(1)), T(math.Inf(-1))
	for row, f := range values {
		switch {
		case f >= least && f <= greatest || !valid.has(row):
		case math.IsNaN(float64(f)):
			nans++
		default:
			least, greatest = min(least, f), max(greatest, f)
		}
	}
	if least > greatest {
		return Value{}, Value{}, nans
	}
	return FloatValue(float64(least)), FloatValue(float64(greatest)), nans
}

func textExtremes(a arrow.Array, valid validity) (Value, Value) {
	t, _ := textsOf(a)
	first := 0
	for !valid.has(first) {
		first++
	}
	least, greatest := t.at(first), t.at(first)
	low, high := t.head(first), t.head(first)
	for row := first + 1; row < len(t.offsets)-1; row++ {
		head := t.head(row)
		if head > low && head < high || !valid.has(row) {
			continue
		}
		if s := t.at(row); head <= low && s < least {
			least, low = s, head
		} else if head >= high && s > greatest {
			greatest, high = s, head
		}
	}
	return TextValue(least), TextValue(greatest)
}
