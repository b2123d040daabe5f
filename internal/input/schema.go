package input

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/evolve"
	"flightd/internal/fault"
)

// unifySchemas returns a schema with every column of every file, then those that only folders name.
// Its metadata is the first file's.
func unifySchemas(files []*file, table func() (*arrow.Schema, error)) (_ *arrow.Schema, err error) {
	var fields []arrow.Field
	position, fileCount := map[string]int{}, map[string]int{}
	for _, f := range files {
		own := f.schema.Fields()
		if index := f.rangeIndex(); index != nil && len(files) > 1 {
			own = append(own, index.Field())
		}
		for _, field := range own {
			if len(f.schema.FieldIndices(field.Name)) > 1 {
				return nil, f.withPath(fault.Invalid("two columns have the name %q", field.Name))
			}
			fileCount[field.Name]++
			if i, seen := position[field.Name]; !seen {
				position[field.Name], fields = len(fields), append(fields, field)
			} else if !fields[i].Equal(field) {
				if fields[i], err = evolve.Unite(fields[i], field); err != nil {
					return nil, f.withPath(err)
				}
			}
		}
	}
	// pandas gives the same name to every index that has none.
	shared := func(f arrow.Field) bool {
		return fileCount[f.Name] == len(files) && !strings.HasPrefix(f.Name, "__index_level_")
	}
	if len(files) > 1 && !slices.ContainsFunc(fields, shared) {
		return nil, fault.Invalid("no column is in all of the %d files, so they seem to be of several tables; put each table's files by themselves", len(files))
	}
	for i, field := range fields {
		fields[i].Nullable = field.Nullable || fileCount[field.Name] < len(files)
	}

	var keys []string
	for _, f := range files {
		for _, key := range f.keys {
			if fileCount[key] == 0 && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	if len(keys) > 0 {
		existing, err := table()
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			fields = append(fields, arrow.Field{Name: key, Type: partitionType(key, files, existing), Nullable: true})
		}
	}
	metadata := files[0].schema.Metadata()
	return arrow.NewSchema(fields, &metadata), nil
}

// RequireSameColumns refuses files that differ in their columns or struct fields. An upsert or a merge
// keeps what its input lacks, but would take the nulls that fill such a gap for new values.
func (r *Rows) RequireSameColumns() error {
	for _, f := range r.files {
		index := f.rangeIndex()
		wanted := slices.DeleteFunc(r.Schema.Fields(), func(field arrow.Field) bool {
			return !f.schema.HasField(field.Name) && (index != nil && field.Name == index.Name || slices.Contains(f.keys, field.Name))
		})
		if name, found := firstMissing(f.schema.Fields(), wanted); found {
			return f.withPath(fault.Invalid("it lacks %q, which another file has, so an update would clear it; put them separately", name))
		}
	}
	return nil
}

func firstMissing(have, wanted []arrow.Field) (name string, found bool) {
	own := arrow.StructOf(have...)
	for _, field := range wanted {
		match, has := own.FieldByName(field.Name)
		if !has {
			return field.Name, true
		}
		if inner, ok := match.Type.(*arrow.StructType); ok {
			if name, found := firstMissing(inner.Fields(), field.Type.(*arrow.StructType).Fields()); found {
				return field.Name + "." + name, true
			}
		}
	}
	return "", false
}
