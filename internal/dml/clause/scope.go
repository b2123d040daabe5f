package clause

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
)

// Side is the table of a merge, or its source.
type Side struct {
	// Alias qualifies the names of its columns, as in s.id.
	Alias  string
	Fields []column.Field
}

// Scope resolves names to the columns of a joined row, which has the table's columns and then the source's.
type Scope struct {
	// Fields are those of a joined row. Their names are distinct, and the table's are unchanged.
	Fields []column.Field

	text          expr.Unbound
	table, source Side
}

// NewScope returns the scope of two sides whose columns have distinct ids. The expressions take all
// but their trees from text.
func NewScope(text expr.Unbound, table, source Side) *Scope {
	s := &Scope{slices.Concat(table.Fields, source.Fields), text, table, source}
	prefix := source.Alias + "."
	for slices.ContainsFunc(table.Fields, func(f column.Field) bool { return strings.HasPrefix(f.Name, prefix) }) {
		prefix += "."
	}
	for i, field := range source.Fields {
		s.Fields[len(table.Fields)+i].Name = prefix + field.Name
	}
	return s
}

// ErrorAt places a cause at a byte offset of the text.
func (s *Scope) ErrorAt(offset int, cause error) error {
	return syntax.ErrorAt(s.text.Source, offset, cause)
}

// Position returns the place of a column in a joined row.
func (s *Scope) Position(id int32) int {
	return slices.IndexFunc(s.Fields, func(f column.Field) bool { return f.ID == id })
}

// InSource reports whether a column is one of the source's.
func (s *Scope) InSource(c column.Column) bool {
	return s.Position(c.Leaf.Column) >= len(s.table.Fields)
}

// Resolve returns an expression over Fields, for the rows of one kind of clause. It is nil for a nil tree.
func (s *Scope) Resolve(tree *syntax.Node, when When) (_ *expr.Unbound, err error) {
	if tree == nil {
		return nil, nil
	}
	u := s.text
	u.Tree = tree.Map(func(n *syntax.Node) {
		if n.Kind != syntax.Name || err != nil {
			return
		}
		var c column.Column
		if c, err = s.Column(n, when); err == nil {
			n.Path = s.path(c)
		}
	})
	return &u, err
}

// path returns the exact name of a column among Fields.
func (s *Scope) path(c column.Column) []syntax.Identifier {
	root := s.Fields[s.Position(c.Leaf.Column)]
	path, t := []syntax.Identifier{{Text: root.Name, Quoted: true}}, root.Type
	for _, i := range c.Path {
		field := t.(*arrow.StructType).Field(i)
		path, t = append(path, syntax.Identifier{Text: field.Name, Quoted: true}), field.Type
	}
	return path
}

// Column returns the column that a Name node means in one kind of clause.
func (s *Scope) Column(name *syntax.Node, when When) (column.Column, error) {
	c, err := s.find(name.Path, when)
	if err != nil {
		return c, s.ErrorAt(name.Offset, err)
	}
	return c, nil
}

func (s *Scope) find(path []syntax.Identifier, when When) (column.Column, error) {
	switch {
	case s.table.qualifies(path) && when == NotMatched:
		return column.Column{}, errors.New("WHEN NOT MATCHED has no row of the table, so it can name only the source's columns")
	case s.source.qualifies(path) && when == NotMatchedBySource:
		return column.Column{}, errors.New("WHEN NOT MATCHED BY SOURCE has no row of the source, so it can name only the table's columns")
	case s.source.qualifies(path) || when == NotMatched:
		c, err := s.source.find(path)
		return c, InSource(err)
	case s.table.qualifies(path) || when == NotMatchedBySource:
		return s.table.find(path)
	}
	inTable, tableErr := s.table.find(path)
	inSource, sourceErr := s.source.find(path)
	switch {
	case tableErr == nil && sourceErr == nil:
		return inTable, fmt.Errorf("both the table and the source have a column %q; write %s.%[1]s or %[3]s.%[1]s",
			path[0].Text, s.table.Alias, s.source.Alias)
	case sourceErr == nil:
		return inSource, nil
	case tableErr != nil && len(path) > 1:
		return inTable, fmt.Errorf("%w (the table is %s here, and the source %s)", tableErr, s.table.Alias, s.source.Alias)
	}
	return inTable, tableErr
}

// InSource says that an error, which may be nil, is about the source's columns.
func InSource(err error) error {
	if err == nil {
		return nil
	}
	return fault.Invalid("in the source: %w", err)
}

func (s Side) qualifies(path []syntax.Identifier) bool {
	return len(path) > 1 && strings.EqualFold(path[0].Text, s.Alias)
}

func (s Side) find(path []syntax.Identifier) (column.Column, error) {
	if s.qualifies(path) {
		path = path[1:]
	}
	return column.Resolve(s.Fields, path)
}

// Targets returns the column or struct field of the table that each of a clause's Values is for.
func (s *Scope) Targets(c Clause) (targets []column.Column, err error) {
	for _, name := range c.Columns {
		found, err := s.table.find(name.Path)
		if err == nil {
			err = found.CheckDistinct(targets)
		}
		if err == nil && c.Action == Insert && len(found.Path) > 0 {
			err = fmt.Errorf("%q is a field of a struct; insert the whole column", found.Name)
		}
		if err != nil {
			return nil, s.ErrorAt(name.Offset, err)
		}
		targets = append(targets, found)
	}
	if c.Columns == nil && c.Values != nil {
		for _, field := range s.table.Fields {
			targets = append(targets, field.Column())
		}
	}
	if len(targets) != len(c.Values) {
		return nil, s.ErrorAt(c.Offset, fmt.Errorf("INSERT has %d values for %d columns; list the columns that it fills before VALUES", len(c.Values), len(targets)))
	}
	return targets, nil
}

// Equality says that a column of the table equals one of the source.
type Equality struct {
	Table, Source column.Column
	NullsMatch    bool
}

// SplitOn divides SQL's ON into the equalities that make the key, and a test of the table's row, which may be nil.
func (s *Scope) SplitOn(on *syntax.Node) (keys []Equality, test *syntax.Node, _ error) {
	var tests []*syntax.Node
	for terms := []*syntax.Node{on}; len(terms) > 0; terms = terms[1:] {
		term := terms[0]
		if term.Kind == syntax.And {
			terms = append(terms, term.Args...)
			continue
		}
		var sides [2][]column.Column // of the table and of the source
		for n := range term.All() {
			if n.Kind != syntax.Name {
				continue
			}
			switch c, err := s.Column(n, Matched); {
			case err != nil:
				return nil, nil, err
			case s.InSource(c):
				sides[1] = append(sides[1], c)
			default:
				sides[0] = append(sides[0], c)
			}
		}
		switch {
		case sides[1] == nil:
			tests = append(tests, term)
		case len(sides[0]) == 1 && equatesNames(term):
			keys = append(keys, Equality{sides[0][0], sides[1][0], term.Kind == syntax.Is})
		default:
			return nil, nil, s.ErrorAt(term.Offset, errors.New("ON can only equate a column of the source with one of the table, or test the table; "+
				"move this to a WHEN clause, or into the source's SELECT"))
		}
	}
	if keys == nil {
		return nil, nil, s.ErrorAt(on.Offset, fmt.Errorf("ON needs a column of the table that equals one of the source, as in %s.id = %s.id",
			s.table.Alias, s.source.Alias))
	}
	return keys, Joined(syntax.And, tests), nil
}

func equatesNames(n *syntax.Node) bool {
	return (n.Kind == syntax.Is || n.Kind == syntax.Compare && n.Text == "=") && n.Args[0].Kind == syntax.Name && n.Args[1].Kind == syntax.Name
}

// Joined returns the And or the Or of some conditions, or nil for none.
func Joined(kind syntax.Kind, conditions []*syntax.Node) *syntax.Node {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	return &syntax.Node{Kind: kind, Offset: conditions[0].Offset, Args: conditions}
}
