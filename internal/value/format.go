package value

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"flightd/internal/vec"
)

// JSON returns v, a value of type t, in a form that encoding/json always accepts and that
// means the same value as a parameter. Decimals are json.Numbers with every digit.
func (v Value) JSON(t arrow.DataType) any {
	c := KindOf(t)
	switch {
	case v.form == formNull:
		return nil
	case v.form == formFloat:
		return floatJSON(v.Float())
	case t == vec.UUID && len(v.text) == 16:
		return uuid.UUID([]byte(v.text)).String()
	case v.form == formText && c == KindBinary:
		return escapeBytes(v.text)
	case v.form == formText:
		return v.text
	}
	switch c {
	case KindBool:
		return v.bits != 0
	case KindInteger:
		if v.form == formSmall {
			return v.bits
		}
		return v.Unscaled().Uint64()
	case KindDate:
		return v.Time().Format(time.DateOnly)
	case KindTimestamp:
		if ZoneName(t) != "" {
			return v.Time().Format(time.RFC3339Nano)
		}
		return v.Time().Format("2006-01-02T" + clockLayout)
	case KindTime:
		return v.Time().Format(clockLayout)
	case KindDuration:
		return v.decimalText() + " seconds"
	}
	return json.Number(v.Rescale(max(v.scale, UnitOf(t).Scale), Floor).decimalText())
}

const clockLayout = "15:04:05.999999999"

func floatJSON(f float64) any {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	}
	return f
}

// Seconds returns a time as whole seconds, rounded down.
func (v Value) Seconds() int64 { return v.Rescale(0, Floor).bits }

// Time returns a date or a timestamp, in UTC.
func (v Value) Time() time.Time {
	seconds := v.Seconds()
	return time.Unix(seconds, Subtract(v, Int(seconds)).Rescale(nanoScale, Floor).bits).UTC()
}

// escapeBytes writes all but printable ASCII as \xHH.
func escapeBytes(raw string) string {
	var text strings.Builder
	for _, c := range []byte(raw) {
		if c < ' ' || c > '~' || c == '\\' {
			fmt.Fprintf(&text, `\x%02X`, c)
		} else {
			text.WriteByte(c)
		}
	}
	return text.String()
}

// Format returns v, a value of type t that is not NULL, as DuckDB casts it to VARCHAR.
func (v Value) Format(t arrow.DataType) string {
	switch {
	case v.form == formFloat:
		return string(AppendFloat(nil, v.Float(), t))
	case t.ID() != arrow.TIMESTAMP:
		return fmt.Sprint(v.JSON(t))
	case ZoneName(t) == "":
		return v.Time().Format("2006-01-02 " + clockLayout)
	}
	zone, _ := ZoneOf(t) // An unknown zone gives UTC, which names the same instant.
	text := v.Time().In(zone.Location).Format("2006-01-02 " + clockLayout + "-07:00:00")
	return strings.TrimSuffix(strings.TrimSuffix(text, ":00"), ":00")
}

// Describe returns v, a value of type t, for a message.
func (v Value) Describe(t arrow.DataType) string {
	switch {
	case v.form == formNull:
		return "NULL"
	case v.form == formText && t != vec.UUID:
		return fmt.Sprintf("%.100q", v.text)
	}
	return v.Format(t)
}

// AppendFloat appends the shortest digits that read back as the same float of this type, as Python
// and DuckDB print them: 2.0, 0.0001, 1e-05, 1e+16, nan and -inf.
func AppendFloat(dst []byte, f float64, t arrow.DataType) []byte {
	bits := max(8*vec.Width(t), 32) // strconv has no float16.
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(dst, strings.ToLower(strings.TrimPrefix(fmt.Sprint(f), "+"))...)
	case size >= 1e16 || size < 1e-4 && size > 0:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	case f == math.Trunc(f):
		return append(strconv.AppendFloat(dst, f, 'f', -1, bits), ".0"...)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}
