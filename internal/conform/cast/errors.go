package cast

import (
	"errors"
	"fmt"
	"sort"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// rowError says why one row is refused. As it is returned through nested arrays, row becomes that
// of each parent in turn, and path gains the names of struct fields.
type rowError struct {
	row    int
	path   string
	reason string
	// part is path as widen_columns takes it, which also names the items of lists.
	part string
	// value and to are set where a value does not fit a type, and wider if a wider type holds it.
	value     string
	to, wider arrow.DataType
	// fixed says that the column cannot be widened to wider.
	fixed bool
}

func (r *rowError) Error() string { return r.reason }

func refuse(row int, format string, args ...any) error {
	return &rowError{row: row, reason: fmt.Sprintf(format, args...)}
}

// spelling turns Arrow's timestamp[us, tz=UTC] into timestamp(us, UTC), which SQL takes too.
var spelling = strings.NewReplacer("[", "(", "]", ")", "tz=", "")

// lossy refuses a value that the table's type cannot hold.
func lossy(d arrow.ArrayData, row int, to arrow.DataType) error {
	r := &rowError{row: row, value: FormatValue(d, row), to: to, wider: widerFor(d, to)}
	r.reason = fmt.Sprintf("%s does not fit the table's %s exactly; convert it first", r.value, to)
	return r
}

func (r *rowError) advice(column string) string {
	if r.wider == nil {
		return ""
	}
	wider, what := spelling.Replace(r.wider.String()), "that type"
	if r.fixed {
		return fmt.Sprintf(", or overwrite the table with replace_schema and give the column the type %s, which it cannot be widened to", wider)
	} else if r.part != "" {
		what = column + r.part
	}
	return fmt.Sprintf(", or widen %s to %s (widen_columns, or ALTER COLUMN in SQL)", what, wider)
}

// CheckAdvice keeps an array's error from suggesting a type that its column cannot be widened to.
func CheckAdvice(err error, canWiden func(to arrow.DataType) bool) error {
	if r, ok := errors.AsType[*rowError](err); ok && r.wider != nil && r.part == "" {
		r.fixed = !canWiden(r.wider)
	}
	return err
}

// inList turns an item's error into that of its list.
func inList(err error, l vec.Lists) error {
	if r, ok := errors.AsType[*rowError](err); ok {
		r.row = sort.Search(l.Len(), func(row int) bool { return int(l.Offsets[row+1]) > r.row })
		if r.part == "" || strings.HasPrefix(r.part, ".element") { // Before any other name it may be left out.
			r.part = ".element" + r.part
		}
	}
	return err
}

// inField turns a field's error into that of its struct.
func inField(err error, name string) error {
	if r, ok := errors.AsType[*rowError](err); ok {
		r.path, r.part = "."+name+r.path, "."+name+r.part
	}
	return err
}

// Renumber gives the row of an array's error another number.
func Renumber(err error, number func(row int) int) error {
	if r, ok := errors.AsType[*rowError](err); ok {
		r.row = number(r.row)
	}
	return err
}

// InColumn names the column in an array's error, and counts its rows from firstRow.
func InColumn(err error, name string, firstRow int64) error {
	if r, ok := errors.AsType[*rowError](err); ok {
		return fault.Invalid("column %q, row %d: %s%s", name+r.path, firstRow+int64(r.row), r.reason, r.advice(name))
	}
	return fmt.Errorf("column %q: %w", name, err)
}

// firstRow returns the first row whose validity is as given. There must be one.
func firstRow(d arrow.ArrayData, valid bool) int {
	bits, row := vec.Validity(d), 0
	for bits.Has(row) != valid {
		row++
	}
	return row
}

// FormatValue returns a plain value as an error message gives it.
func FormatValue(d arrow.ArrayData, row int) string {
	t, a := d.DataType(), array.MakeFromData(vec.SliceData(d, row, row+1))
	switch v, kind := value.View(a, 0), value.KindOf(t); {
	case arrow.IsNested(t.ID()):
		return "a " + t.Name()
	case v.IsText():
		return quote([]byte(v.Text()))
	case value.ZoneName(t) != "":
		return v.Format(&arrow.TimestampType{}) + "Z"
	case kind == value.KindTimestamp, kind.IsNumber() && v.IsFinite():
		return v.Format(t)
	}
	return a.ValueStr(0)
}
