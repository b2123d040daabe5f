package input

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// readPartitions notes the folders of the file's path that are named key=value.
func (f *file) readPartitions() error {
	f.partitions = map[string]string{}
	for folder := range strings.SplitSeq(filepath.Dir(f.path), string(filepath.Separator)) {
		key, value, found := strings.Cut(folder, "=")
		if !found || key == "" {
			continue
		}
		key, value = unescape(key), unescape(value)
		if old, seen := f.partitions[key]; !seen {
			f.keys = append(f.keys, key)
		} else if old != value {
			return fault.Invalid("the path %s gives the column %q two values", f.path, key)
		}
		f.partitions[key] = value
	}
	return nil
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// partitionType returns the type of the table's column, where text can be read as one.
// Otherwise it is int32 if every value is one, or string.
func partitionType(key string, files []*file, table *arrow.Schema) arrow.DataType {
	if table != nil {
		names := make([]string, table.NumFields())
		for i, field := range table.Fields() {
			names[i] = field.Name
		}
		if i, err := fault.Lookup("column", key, names); err == nil {
			if t := vec.Plain(table.Field(i).Type); arrow.IsPrimitive(t.ID()) || arrow.IsDecimal(t.ID()) || t.ID() == arrow.STRING {
				return t
			}
		}
	}
	inferred := arrow.Null
	for _, f := range files {
		if value, has := f.partitions[key]; has && value != nullPartition {
			if folderValue(value, arrow.PrimitiveTypes.Int32) == nil {
				return arrow.BinaryTypes.String
			}
			inferred = arrow.PrimitiveTypes.Int32
		}
	}
	return inferred
}

// repeatPartition returns n copies of a folder's value.
func repeatPartition(field arrow.Field, value string, n int) (arrow.Array, error) {
	if value == nullPartition {
		return nulls(field, n)
	}
	one := folderValue(value, vec.Plain(field.Type))
	if one == nil {
		return nil, fault.Invalid("its folder gives the column %q the value %q, which the type %s would not give back", field.Name, value, vec.Plain(field.Type))
	}
	return convert(vec.Take(one, make([]int32, n)), field, 0)
}

var paddedNumber = regexp.MustCompile(`^(\+|-?0\d)`)

// folderValue reads text as SQL does a parameter of type t. It returns nil if that would change it,
// as it would 02134 as an integer, or 1.25 as a decimal with one place.
func folderValue(text string, t arrow.DataType) arrow.Array {
	field, params := column.Field{Name: "v", Type: t}, []value.Param{value.TextParam(text)}
	mark := &expr.Unbound{Tree: &syntax.Node{Kind: syntax.Param}, Params: params}
	convert, err := mark.Assignment(nil, field)
	if err != nil {
		return nil
	}
	one, err := convert.Eval(vec.Batch{Rows: 1})
	switch id := t.ID(); {
	case err != nil || !utf8.ValidString(text):
		return nil
	case (arrow.IsInteger(id) || id == arrow.BOOL || id == arrow.DATE32) && !strings.EqualFold(one.ValueStr(0), text):
		return nil
	case (arrow.IsFloating(id) || arrow.IsDecimal(id)) && paddedNumber.MatchString(text): // Writers differ on 1 and 1.0.
		return nil
	}
	equal, err := expr.ParseFilter("v = ?", params, []column.Field{field})
	if err != nil {
		return nil
	}
	if rows, _ := equal.Select(vec.ColumnsOf(vec.Batch{Rows: 1, Columns: []arrow.Array{one}}), nil); len(rows) == 0 {
		return nil
	}
	return one
}
