package column

import (
	"slices"
	"strings"

	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
)

// Find returns the column that a user means by name, outside SQL. A top-level column of
// exactly that name wins. Otherwise name is a dotted path whose parts may be in double quotes.
func Find(fields []Field, name string) (Column, error) {
	if i := slices.Index(fieldNames(fields), name); i >= 0 {
		return fields[i].Column(), nil
	}
	return Path(SplitPath(name)).resolve(fields)
}

// Path names a column or a field of a struct: in one part, which Find reads, or in a part for each level.
type Path []string

// Find returns the column that the path means. Letter case counts only where it must.
func (p Path) Find(fields []Field) (Column, error) {
	if len(p) == 1 {
		return Find(fields, p[0])
	}
	return p.resolve(fields)
}

func (p Path) resolve(fields []Field) (Column, error) {
	path := make([]syntax.Identifier, len(p))
	for i, part := range p {
		path[i].Text = part
	}
	return Resolve(fields, path)
}

// Resolve follows a column's name and then the names of struct fields. If there is no
// such field, the path may be one column with dots in its name, as pandas.json_normalize makes.
func Resolve(fields []Field, path []syntax.Identifier) (Column, error) {
	column, err := follow(fields, path)
	if err != nil && len(path) > 1 {
		parts := make([]string, len(path))
		for i, part := range path {
			parts[i] = part.Text
		}
		if whole, wholeErr := follow(fields, []syntax.Identifier{{Text: strings.Join(parts, ".")}}); wholeErr == nil {
			return whole, nil
		}
	}
	return column, err
}

func follow(fields []Field, path []syntax.Identifier) (Column, error) {
	at, err := lookup("column", path[0], fieldNames(fields))
	if err != nil {
		return Column{}, err
	}
	n, names := rootOf(fields[at]), []string{fields[at].Name}
	for _, name := range path[1:] {
		members := n.members()
		if len(members) == 0 {
			return Column{}, fault.Invalid("column %q has no field %q: its type is %s", formatPath(fields, names), name.Text, n.Type)
		}
		known := make([]string, len(members))
		for i, member := range members {
			known[i] = member.Name
		}
		i, err := lookup("field", name, known)
		if err != nil {
			return Column{}, fault.Invalid("in column %q: %w", formatPath(fields, names), err)
		}
		n, names = n.child(members, i), append(names, known[i])
	}
	n.Name = formatPath(fields, names)
	return n.Column, nil
}

func lookup(what string, name syntax.Identifier, known []string) (int, error) {
	if name.Quoted && !slices.Contains(known, name.Text) {
		return 0, fault.Invalid("%w (a quoted name must match exactly, and a string takes single quotes)", fault.Unknown(what, name.Text, known))
	}
	return fault.Lookup(what, name.Text, known)
}

func fieldNames(fields []Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// formatPath writes a path so that Find finds it, with quotes only where they are needed.
func formatPath(fields []Field, path []string) string {
	if len(path) == 1 {
		return path[0]
	}
	bare := strings.Join(path, ".")
	if slices.Equal(SplitPath(bare), path) && !slices.Contains(fieldNames(fields), bare) {
		return bare
	}
	return Path(path).Quoted()
}

// Quoted writes the path with each part in double quotes.
func (p Path) Quoted() string {
	quoted := make([]string, len(p))
	for i, name := range p {
		quoted[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

// SplitPath cuts text at the dots that are outside double quotes, and removes the quotes.
func SplitPath(text string) []string {
	var path []string
	var part []byte
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && strings.HasPrefix(text[i:], `""`):
			part = append(part, c)
			i++
		case c == '"':
			quoted = !quoted
		case c == '.' && !quoted:
			path, part = append(path, string(part)), part[:0]
		default:
			part = append(part, c)
		}
	}
	return append(path, string(part))
}
