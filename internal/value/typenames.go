package value

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
	"flightd/internal/vec"
)

// namedTypes holds the types that take no arguments. Where Arrow and SQL disagree, Arrow wins:
// int8 has eight bits.
var namedTypes = func() map[string]arrow.DataType {
	number, fixed, variable := arrow.PrimitiveTypes, arrow.FixedWidthTypes, arrow.BinaryTypes
	types := map[string]arrow.DataType{}
	for spellings, t := range map[string]arrow.DataType{
		"null":                                 arrow.Null,
		"bool,boolean":                         fixed.Boolean,
		"int8,tinyint":                         number.Int8,
		"int16,smallint":                       number.Int16,
		"int32,int,integer":                    number.Int32,
		"int64,bigint,long":                    number.Int64,
		"uint8,utinyint":                       number.Uint8,
		"uint16,usmallint":                     number.Uint16,
		"uint32,uinteger":                      number.Uint32,
		"uint64,ubigint":                       number.Uint64,
		"float16,halffloat":                    fixed.Float16,
		"float32,float,real":                   number.Float32,
		"float64,double,double precision":      number.Float64,
		"decimal,numeric":                      &arrow.Decimal128Type{Precision: 18, Scale: 3},
		"hugeint":                              &arrow.Decimal128Type{Precision: 38},
		"uuid":                                 vec.UUID,
		"string,utf8,varchar,text,json":        variable.String,
		"large_string,large_utf8":              variable.LargeString,
		"string_view":                          variable.StringView,
		"binary,varbinary,blob,bytea":          variable.Binary,
		"large_binary":                         variable.LargeBinary,
		"binary_view":                          variable.BinaryView,
		"date,date32,date32[day]":              fixed.Date32,
		"date64,date64[ms]":                    fixed.Date64,
		"time,time without time zone":          fixed.Time64us,
		"timestamp,datetime,timestamp_ntz":     &arrow.TimestampType{Unit: arrow.Microsecond},
		"timestamp without time zone":          &arrow.TimestampType{Unit: arrow.Microsecond},
		"timestamptz,timestamp with time zone": &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
		"duration,interval":                    fixed.Duration_us,
		"month_day_nano_interval":              fixed.MonthDayNanoInterval,
	} {
		for spelling := range strings.SplitSeq(spellings, ",") {
			types[spelling] = t
		}
	}
	return types
}()

var (
	sizedType = regexp.MustCompile(`^(\w+) ?[(\[] ?(\d{1,9}) ?(?:, ?(\d{1,9}) ?)?[)\]]$`)
	timedType = regexp.MustCompile(`(?i)^(\w+) ?[(\[] ?(s|ms|us|ns) ?(?:, ?(?:tz ?= ?)?([\w/:+-]+) ?)?[)\]]$`)
	timeUnits = map[string]arrow.TimeUnit{"s": arrow.Second, "ms": arrow.Millisecond, "us": arrow.Microsecond, "ns": arrow.Nanosecond}
)

// ParseType reads a flat type as Arrow or SQL spells it.
func ParseType(text string) (arrow.DataType, error) {
	spaced := strings.Join(strings.Fields(text), " ")
	t := namedTypes[strings.ToLower(spaced)]
	if parts := sizedType.FindStringSubmatch(strings.ToLower(spaced)); parts != nil {
		t = parseSized(parts[1], parts[2], parts[3])
	} else if parts := timedType.FindStringSubmatch(spaced); parts != nil {
		t = parseTimed(strings.ToLower(parts[1]), timeUnits[strings.ToLower(parts[2])], parts[3])
	}
	switch t := t.(type) {
	case nil:
		known := append(slices.Sorted(maps.Keys(namedTypes)), "decimal(12, 2)", "timestamp(us, UTC)", "duration(ms)", "time32(s)", "time64(ns)")
		return nil, fault.Unknown("type", text, known)
	case arrow.DecimalType:
		if fix := DecimalFix(t); fix != "" {
			return nil, fault.Invalid("there is no type %q; %s", text, fix)
		}
	case *arrow.TimestampType:
		if _, err := ZoneOf(&arrow.TimestampType{TimeZone: t.TimeZone}); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// NamesJSON reports whether the name of a type is JSON, whose plain type is string.
func NamesJSON(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "json") }

// ParseField is ParseType for a nullable field, which also has the metadata of UUID or JSON.
func ParseField(name, text string) (arrow.Field, error) {
	t, err := ParseType(text)
	field := arrow.Field{Name: name, Type: t, Nullable: true}
	if NamesJSON(text) {
		return vec.WithExtension(field, vec.JSONExtension), err
	}
	return vec.DeclareUUIDs(field), err
}

// TypeName returns a field's type as Arrow spells it, or else "uuid" or "json".
func TypeName(field arrow.Field) string {
	if vec.PlainOf(field) == vec.UUID {
		return "uuid"
	} else if vec.IsJSON(field) {
		return "json"
	}
	return field.Type.String()
}

// DecimalFix says what to do about a decimal type whose sizes are not allowed, or returns "".
func DecimalFix(t arrow.DecimalType) string {
	most := map[int]int32{32: 9, 64: 18, 128: 38, 256: 76}[t.BitWidth()]
	if p, s := t.GetPrecision(), t.GetScale(); p < 1 || p > most || s < 0 || s > p {
		return fmt.Sprintf("use a precision from 1 to %d and a scale from 0 to the precision", most)
	}
	return ""
}

func parseSized(name, first, second string) arrow.DataType {
	size, _ := strconv.Atoi(first)   // The pattern allows only digits,
	scale, _ := strconv.Atoi(second) // and a missing scale is 0.
	p, s := int32(size), int32(scale)
	switch sql := name == "decimal" || name == "numeric"; {
	case name == "decimal32":
		return &arrow.Decimal32Type{Precision: p, Scale: s}
	case name == "decimal64":
		return &arrow.Decimal64Type{Precision: p, Scale: s}
	case name == "decimal128" || sql && p <= 38:
		return &arrow.Decimal128Type{Precision: p, Scale: s}
	case name == "decimal256" || sql:
		return &arrow.Decimal256Type{Precision: p, Scale: s}
	case second != "":
	case name == "fixed_size_binary" && size > 0:
		return &arrow.FixedSizeBinaryType{ByteWidth: size}
	case name == "char" || namedTypes[name] == arrow.BinaryTypes.String && !NamesJSON(name):
		return arrow.BinaryTypes.String
	}
	return nil
}

func parseTimed(name string, unit arrow.TimeUnit, zone string) arrow.DataType {
	switch coarse := unit == arrow.Second || unit == arrow.Millisecond; {
	case name == "timestamp":
		return &arrow.TimestampType{Unit: unit, TimeZone: zone}
	case zone != "":
	case name == "duration":
		return &arrow.DurationType{Unit: unit}
	case coarse && (name == "time" || name == "time32"):
		return &arrow.Time32Type{Unit: unit}
	case !coarse && (name == "time" || name == "time64"):
		return &arrow.Time64Type{Unit: unit}
	}
	return nil
}
