package query

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
)

// scope resolves the names in one SELECT: it replaces each by a tree over the source's columns. A name is a
// column of FROM, or failing that an alias in the select list. The first error is kept in err.
type scope struct {
	*Planner
	table TableName
	input relation
	// fields describes the input's outputs. Each ID is a position among them.
	fields []column.Field
	// outputs is the select list, and aliases finds its entries by their names in lower case.
	outputs []output
	aliases map[string]int
	// aggregates says that the rows are grouped even if there are no keys.
	aggregates bool
	keys       []*syntax.Node
	err        error
}

// newScope plans a SELECT's FROM, and resolves its select list.
func (p *Planner) newScope(q *Select) (s *scope, err error) {
	s = &scope{Planner: p, aliases: map[string]int{}}
	if s.input, err = p.planFrom(q.From); err != nil {
		return nil, err
	}
	if q.From != nil {
		// The alias hides the table's name, which in a subquery may mean the outer row.
		if s.table = q.From.TableName; s.table.Alias != "" {
			s.table.Parts = nil
		}
	}
	stored := s.input.source.Schema().Fields()
	s.fields = make([]column.Field, len(s.input.outputs))
	for i, o := range s.input.outputs {
		s.fields[i] = column.Field{ID: int32(i), Name: o.name}
		if isReference(o.tree) {
			s.fields[i].Type = stored[o.tree.Index].Type
		} else if compiled, err := p.Unbound(o.tree).Compile(stored); err != nil {
			return nil, err
		} else {
			s.fields[i].Type = compiled.Type()
		}
	}
	for _, item := range q.Items {
		if s.add(item); len(s.outputs) > maxOutputs {
			return nil, tooMany("columns", maxOutputs)
		}
	}
	s.aggregates = q.Having != nil ||
		slices.ContainsFunc(q.Items, func(item Item) bool { return firstAggregate(item.Tree) != nil }) ||
		slices.ContainsFunc(q.OrderBy, func(o Ordering) bool { return firstAggregate(o.Tree) != nil })
	return s, s.err
}

func (s *scope) grouped() bool { return s.aggregates || len(s.keys) > 0 }

func (s *scope) fail(offset int, cause error) {
	if s.err == nil {
		s.err = syntax.ErrorAt(s.Statement.Source, offset, cause)
	}
}

func (s *scope) add(item Item) {
	n := item.Tree
	if n.Kind == syntax.Star {
		s.addAll(n)
		return
	}
	o := output{name: item.Text, tree: s.resolve(n), computed: true}
	o.constant = n.Count(syntax.Name) == 0 && o.tree.Count(syntax.Name) == 0
	if n.Kind == syntax.Name {
		if found, err := s.find(n); err == nil {
			o.name, o.computed = found.name, found.computed
		}
	}
	if item.Alias != "" {
		o.name, s.aliases[strings.ToLower(item.Alias)] = item.Alias, len(s.outputs)
	}
	s.outputs = append(s.outputs, o)
}

// addAll adds the columns of FROM, but for those that a * excludes.
func (s *scope) addAll(star *syntax.Node) {
	if s.table.Qualifiers(s.fields, append(slices.Clip(star.Path), syntax.Identifier{})) != len(star.Path) {
		s.fail(star.Offset, fault.Unknown("table", star.Path[0].Text, []string{cmp.Or(s.table.Alias, strings.Join(s.table.Parts, "."))}))
	}
	excluded := map[int32]bool{}
	for _, name := range star.Args {
		c, err := column.Resolve(s.fields, name.Path)
		if err != nil {
			s.fail(name.Offset, err)
		}
		excluded[c.Leaf.Column] = true
	}
	if len(excluded) > 0 && len(excluded) == len(s.fields) {
		s.fail(star.Offset, errors.New("EXCLUDE leaves no column"))
	}
	for i, o := range s.input.outputs {
		if !excluded[int32(i)] {
			s.outputs = append(s.outputs, output{name: o.name, tree: s.substitute(o.tree, star.Offset), computed: o.computed})
		}
	}
}

// find returns the column of FROM that a Name means, or its field.
func (s *scope) find(n *syntax.Node) (output, error) {
	c, err := column.Resolve(s.fields, n.Path[s.table.Qualifiers(s.fields, n.Path):])
	if err != nil {
		return output{}, err
	}
	o, t := s.input.outputs[c.Leaf.Column], s.fields[c.Leaf.Column].Type
	o.tree = s.substitute(o.tree, n.Offset)
	for _, i := range c.Path {
		field := t.(*arrow.StructType).Field(i)
		o.name, o.tree, t = field.Name, fieldOf(o.tree, field.Name), field.Type
	}
	return o, nil
}

func fieldOf(parent *syntax.Node, name string) *syntax.Node {
	path := []syntax.Identifier{{Text: name, Quoted: true}}
	if parent.Kind != syntax.Name {
		return &syntax.Node{Kind: syntax.Field, Offset: parent.Offset, Path: path, Args: []*syntax.Node{parent}}
	}
	field := *parent
	field.Path = slices.Concat(parent.Path, path)
	return &field
}

// substitute returns a tree to stand for a name at this offset.
func (s *scope) substitute(tree *syntax.Node, offset int) *syntax.Node {
	if tree.Kind == syntax.Name {
		moved := *tree
		moved.Offset = offset
		return &moved
	}
	for range tree.All() {
		if s.copiedNodes++; s.copiedNodes > maxCopiedNodes {
			s.err = cmp.Or(s.err, tooMany("operations, counting an alias or a subquery's column each time that it is named", maxCopiedNodes))
			return &syntax.Node{}
		}
	}
	return tree
}

// alias returns the entry of the select list that a Name means, or nil.
func (s *scope) alias(n *syntax.Node) *syntax.Node {
	if isReference(n) {
		if i, found := s.aliases[strings.ToLower(n.Path[0].Text)]; found {
			return s.substitute(s.outputs[i].tree, n.Offset)
		}
	}
	return nil
}

func (s *scope) resolve(n *syntax.Node) *syntax.Node {
	if n == nil || s.err != nil {
		return n
	} else if n.Kind != syntax.Name && n.Kind != syntax.Call || n.Path == nil { // A column may be called current_date.
		return withArgs(n, s.resolve)
	}
	found, err := s.find(n)
	if err == nil {
		return found.tree
	} else if alias := s.alias(n); alias != nil {
		return alias
	} else if n.Kind == syntax.Call {
		return &syntax.Node{Kind: syntax.Call, Offset: n.Offset, Text: n.Text}
	}
	if s.inSubquery {
		err = fmt.Errorf("a subquery sees only its own FROM, and not the outer row: %w", err)
	}
	s.fail(n.Offset, err)
	return n
}

// withArgs returns a copy of a node with other operands.
func withArgs(n *syntax.Node, change func(*syntax.Node) *syntax.Node) *syntax.Node {
	if len(n.Args) == 0 {
		return n
	}
	copied := *n
	copied.Args = make([]*syntax.Node, len(n.Args))
	for i, arg := range n.Args {
		copied.Args[i] = change(arg)
	}
	return &copied
}

func (s *scope) where(n *syntax.Node) *syntax.Node {
	return s.noAggregate(s.resolve(n), "WHERE cannot hold an aggregate: test it in HAVING")
}

func (s *scope) noAggregate(n *syntax.Node, message string) *syntax.Node {
	if call := firstAggregate(n); call != nil {
		s.fail(call.Offset, errors.New(message))
	}
	return n
}
