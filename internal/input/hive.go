package input

import (
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/fault"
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

// partitionType returns the type of the table's column, where text can be read as one, so that
// 007 stays a string if it must. Otherwise it is pyarrow's choice: int32 if all values fit, or string.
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
			if _, err := strconv.ParseInt(value, 10, 32); err != nil || value[0] == '+' {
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
	t := vec.Plain(field.Type)
	builder := array.NewBuilder(memory.DefaultAllocator, t)
	if text, ok := builder.(*array.StringBuilder); ok {
		text.Append(value)
	} else if err := builder.AppendValueFromString(value); err != nil || builder.NullN() > 0 || arrow.IsDecimal(t.ID()) && !exactDecimal(t, value) {
		return nil, fault.Invalid("its folder gives the column %q the value %q, which is not of the type %s", field.Name, value, t)
	}
	return convert(vec.Take(builder.NewArray(), make([]int32, n)), field, 0)
}

// exactDecimal reports whether a number has no more digits after its point than the type.
func exactDecimal(t arrow.DataType, number string) bool {
	_, fraction, _ := strings.Cut(number, ".")
	return !strings.ContainsAny(number, "eE") && len(strings.TrimRight(fraction, "0")) <= int(t.(arrow.DecimalType).GetScale())
}
