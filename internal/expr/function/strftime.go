package function

import (
	"fmt"
	"strings"
	"time"
)

// A directive writes one field of a time.
type directive func(dst []byte, t time.Time) []byte

func layout(layout string) directive {
	return func(dst []byte, t time.Time) []byte { return t.AppendFormat(dst, layout) }
}

func number(width int, field func(time.Time) int64) directive {
	return func(dst []byte, t time.Time) []byte { return fmt.Appendf(dst, "%0*d", width, field(t)) }
}

func partNumber(width int, name string) directive {
	of := Parts[name].Of
	return number(width, func(t time.Time) int64 {
		_, offset := t.Zone()
		return of(t.Unix() + int64(offset))
	})
}

func fraction(width int, nanoseconds int64) directive {
	return number(width, func(t time.Time) int64 { return int64(t.Nanosecond()) / nanoseconds })
}

// weekNumber counts the weeks of a year that start on the given day. Days before the first are in week 0.
func weekNumber(first time.Weekday) directive {
	return number(2, func(t time.Time) int64 { return int64(t.YearDay()+6-int(t.Weekday()-first+7)%7) / 7 })
}

var directives = map[string]directive{
	"Y": layout("2006"), "y": layout("06"), "G": partNumber(4, "isoyear"),
	"m": layout("01"), "-m": layout("1"), "b": layout("Jan"), "B": layout("January"),
	"V": partNumber(2, "week"), "U": weekNumber(time.Sunday), "W": weekNumber(time.Monday),
	"d": layout("02"), "-d": layout("2"), "j": layout("002"), "-j": partNumber(1, "doy"),
	"a": layout("Mon"), "A": layout("Monday"), "u": partNumber(1, "isodow"), "w": partNumber(1, "dow"),
	"H": layout("15"), "-H": partNumber(1, "hour"), "I": layout("03"), "-I": layout("3"), "p": layout("PM"),
	"M": layout("04"), "-M": layout("4"), "S": layout("05"), "-S": layout("5"),
	"g": fraction(3, 1e6), "f": fraction(6, 1e3), "n": fraction(9, 1),
	"c": layout(time.DateTime), "x": layout(time.DateOnly), "X": layout(time.TimeOnly), "T": layout(time.TimeOnly),
	"%": layout("%"),
}

// Strftime returns the function that writes a time in a format such as '%Y-%m'.
func Strftime(format string) (func(time.Time) string, error) {
	var texts []string // texts[i] comes before fields[i]
	var fields []directive
	text, rest, found := strings.Cut(format, "%")
	for ; found; text, rest, found = strings.Cut(rest, "%") {
		size := 1
		if strings.HasPrefix(rest, "-") {
			size++
		}
		name := rest[:min(size, len(rest))]
		if directives[name] == nil {
			return nil, fmt.Errorf("strftime does not know %q: write a format such as '%%Y-%%m-%%d %%H:%%M:%%S'", "%"+name)
		}
		texts, fields, rest = append(texts, text), append(fields, directives[name]), rest[size:]
	}
	return func(t time.Time) string {
		out := make([]byte, 0, 2*len(format))
		for i, field := range fields {
			out = field(append(out, texts[i]...), t)
		}
		return string(append(out, text...))
	}, nil
}
