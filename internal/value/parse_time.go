package value

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

const nanoScale = 9

var (
	// Year first, so that the order of day and month is never in doubt; then any time and zone.
	timestampPattern = regexp.MustCompile(`^(?:(-?\d{4,9})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d))(?:(?:[Tt]| +)([\d:.]+) *([Zz]|UTC|GMT|([+-])(\d\d?)(?::?([0-5]\d)(?::?([0-5]\d))?)?)?)?$`)
	yearLastPattern  = regexp.MustCompile(`^\d\d?[-/.]\d\d?[-/.]\d\d`)
	clockPattern     = regexp.MustCompile(`^(\d{1,12}):([0-5]?\d)(?::([0-5]?\d(?:\.\d{1,9})?))?$`)
	amountPattern    = regexp.MustCompile(`^([+-]?[\d.]+) *([a-zµ]+)[, ]*`)

	monthNameLayouts = []string{"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006"}
)

// digits reads what a pattern has matched as a small number, or as nothing.
func digits(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// ParseTimestamp reads a date, with or without a time. It returns the local time as seconds
// since 1970, and the offset from UTC in seconds, or NULL if there is none.
func ParseTimestamp(text string) (local, offset Value, err error) {
	m := timestampPattern.FindStringSubmatch(text)
	if m == nil {
		local, err = parseOtherDate(text)
		return local, offset, err
	}
	year, month, dayOfMonth := digits(m[1]+m[4]), time.Month(digits(m[2]+m[5])), digits(m[3]+m[6])
	date := time.Date(year, month, dayOfMonth, 0, 0, 0, 0, time.UTC)
	if date.Month() != month || date.Day() != dayOfMonth {
		return local, offset, fmt.Errorf("%.40q is not a date: there is no such day", text)
	}
	if m[7] == "" {
		return Int(date.Unix()), offset, nil
	}
	clock, err := parseTime(m[7])
	switch sign := m[9]; {
	case err != nil:
		return local, offset, err
	case digits(m[10]) >= 24:
		return local, offset, fmt.Errorf("%.40q has an offset of a day or more", text)
	case m[8] != "":
		offset = Int(int64(3600*digits(sign+m[10]) + 60*digits(sign+m[11]) + digits(sign+m[12])))
	}
	return Add(Int(date.Unix()), clock), offset, nil
}

// parseTimestampAs reads text in the zone of t, unless it has an offset. A date is the one written.
func parseTimestampAs(t arrow.DataType, text string) (Value, error) {
	local, offset, err := ParseTimestamp(text)
	if err != nil || KindOf(t) == KindDate {
		return local, err
	} else if !offset.IsNull() {
		return Subtract(local, offset), nil
	}
	zone, err := ZoneOf(t)
	return zone.Instant(local), err
}

func parseOtherDate(text string) (Value, error) {
	for _, layout := range monthNameLayouts {
		if date, err := time.Parse(layout, strings.Replace(text, ",", "", 1)); err == nil {
			return Int(date.Unix()), nil
		}
	}
	if yearLastPattern.MatchString(text) {
		return Value{}, fmt.Errorf("the date %.40q is ambiguous, as the day or the month could come first: write it as YYYY-MM-DD", text)
	}
	return Value{}, fmt.Errorf("%.40q is not a date or timestamp: write '2025-01-31' or '2025-01-31 12:00:00', with Z or an offset such as +02:00 if need be", text)
}

// parseClock reads hours:minutes[:seconds[.fraction]], with any number of hours.
func parseClock(text string) (Value, bool) {
	m := clockPattern.FindStringSubmatch(text)
	if m == nil {
		return Value{}, false
	}
	seconds, err := ParseNumber(cmp.Or(m[3], "0"))
	return Add(Int(int64(3600*digits(m[1])+60*digits(m[2]))), seconds), err == nil
}

func parseTime(text string) (Value, error) {
	if v, ok := parseClock(text); ok && Compare(v, Day.Value(1)) < 0 {
		return v, nil
	}
	return Value{}, fmt.Errorf("%.40q is not a time of day: write it as '13:30' or '13:30:00', with at most 9 digits after the point", text)
}

var durationUnits = func() map[string]Value {
	units := map[string]Value{}
	for names, seconds := range map[string]Value{
		"w week weeks":                   Day.Value(7),
		"d day days":                     Day.Value(1),
		"h hr hrs hour hours":            Int(3600),
		"m min mins minute minutes":      Int(60),
		"s sec secs second seconds":      Int(1),
		"ms millisecond milliseconds":    Decimal(1, 3),
		"us µs microsecond microseconds": Decimal(1, 6),
		"ns nanosecond nanoseconds":      Decimal(1, 9),
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = seconds
		}
	}
	return units
}()

// parseDuration reads amounts with units and then any clock time, as in '1 day 02:30:00'.
// Each part has its own sign, which is how SQL, Python and pandas all print them.
func parseDuration(text string) (Value, error) {
	total, rest, ok := Int(0), strings.ToLower(text), text != ""
	for ok && rest != "" {
		var part Value
		if m := amountPattern.FindStringSubmatch(rest); m != nil {
			amount, err := ParseNumber(m[1])
			seconds, known := durationUnits[m[2]]
			if ok = known && err == nil; !ok {
				break
			}
			part, rest = Multiply(amount, seconds), rest[len(m[0]):]
		} else {
			clock, negative := strings.CutPrefix(strings.TrimPrefix(rest, "+"), "-")
			if part, ok = parseClock(clock); !ok {
				break
			}
			if rest = ""; negative {
				part = negate(part)
			}
		}
		total = Add(total, part)
	}
	if rounded := total.Rescale(min(total.scale, nanoScale), Floor); ok && Compare(rounded, total) == 0 {
		return rounded, nil
	}
	return Value{}, fmt.Errorf("%.40q is not a duration: write '90 seconds' or '1 day 02:30:00', in units from nanoseconds to weeks (months and years have no fixed length)", text)
}
