package query

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"flightd/internal/column"
	"flightd/internal/expr/syntax"
	"flightd/internal/snapshot"
)

// grouping plans one GROUP BY or DISTINCT. Its output has a column for each key, and then one for each aggregate.
type grouping struct {
	*Planner
	// input computes the keys, and then the aggregates' arguments.
	input *projection
	keys  int
	calls []call
	// trees has the expression of each output column, or nil for a constant key, which no tree is taken for.
	trees   []*syntax.Node
	columns []snapshot.Column
	fields  []column.Field
	// argTrees has the distinct arguments, and argColumns their columns in the input.
	argTrees   []*syntax.Node
	argColumns []int
	// ungrouped ends the error for a column that is in no key and no aggregate.
	ungrouped string
	err       error
}

// group returns the relation's groups that pass having. It rewrites the outputs, and the trees of order, to
// name the keys and aggregates.
func (p *Planner) group(r relation, keys []*syntax.Node, having *syntax.Node, order []Ordering, ungrouped string) (relation, error) {
	g := &grouping{Planner: p, input: p.newProjection(r), ungrouped: ungrouped}
	for _, key := range keys {
		if err := g.addKey(key); err != nil {
			return r, err
		}
	}
	grouped := relation{outputs: slices.Clone(r.outputs)}
	for i, o := range grouped.outputs {
		grouped.outputs[i].tree = g.rewrite(o.tree)
	}
	if having != nil {
		grouped.where = g.rewrite(having)
	}
	for i, o := range order {
		order[i].Tree = g.rewrite(o.Tree)
	}
	grouped.source = Whole(snapshot.NewSchema(g.columns, arrow.Metadata{}), func() (Rows, error) { return g.open(r) })
	return grouped, g.err
}

func (g *grouping) addKey(key *syntax.Node) error {
	if g.indexOf(g.trees, key) >= 0 {
		return nil
	} else if len(g.trees) == maxGroupColumns {
		return tooMany("keys and aggregates", maxGroupColumns)
	}
	position, err := g.input.add(key, column.Field{})
	if err != nil {
		return err
	}
	if isReference(key) {
		g.addColumn(g.input.schema.Columns[key.Index])
	} else {
		g.addColumn(g.withCategories(snapshot.Column{Field: arrow.Field{Name: "key", Type: g.input.columns[position].typ, Nullable: true}}, key))
	}
	if key.Count(syntax.Name) == 0 {
		key = nil
	}
	g.trees, g.keys = append(g.trees, key), g.keys+1
	return nil
}

// addColumn gives a column of the output an id and a name that no other has.
func (g *grouping) addColumn(c snapshot.Column) {
	c.ID = int32(len(g.columns) + 1)
	for slices.ContainsFunc(g.fields, func(f column.Field) bool { return f.Name == c.Field.Name }) {
		c.Field.Name += fmt.Sprintf(" #%d", c.ID)
	}
	g.columns, g.fields = append(g.columns, c), append(g.fields, c.Plain())
}

// categories returns the ordered categories of an expression, or nil.
func (g *grouping) categories(tree *syntax.Node) (list arrow.Array) {
	if compiled, err := g.Unbound(tree).Compile(g.input.schema.Fields()); err == nil { // The input reports an error.
		_, list = compiled.Ranked()
	}
	return list
}

// withCategories makes a column keep the order of the expression that its values come from.
func (g *grouping) withCategories(c snapshot.Column, tree *syntax.Node) snapshot.Column {
	if c.Categories = g.categories(tree); c.Categories != nil {
		c.Field.Type = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: c.Field.Type, Ordered: true}
	}
	return c
}

// withExtension gives the values of a column of an extension type, such as UUID, that type.
func (g *grouping) withExtension(c snapshot.Column, tree *syntax.Node) snapshot.Column {
	if isReference(tree) {
		if field := g.input.schema.Columns[tree.Index].Field; field.Type.ID() == arrow.EXTENSION || field.Metadata.FindKey(ipc.ExtensionTypeKeyName) >= 0 {
			c.Field.Type, c.Field.Metadata = field.Type, field.Metadata
		}
	}
	return c
}

// rewrite returns a tree over the input as one over the output, to which it adds the aggregates that it meets.
func (g *grouping) rewrite(n *syntax.Node) *syntax.Node {
	if g.err != nil {
		return n
	} else if i := g.indexOf(g.trees, n); i >= 0 {
		return reference(g.fields, i, n.Offset)
	}
	switch {
	case isAggregate(n) && len(g.trees) == maxGroupColumns:
		g.err = tooMany("keys and aggregates", maxGroupColumns)
	case isAggregate(n):
		if g.err = g.addCall(n); g.err == nil {
			g.trees = append(g.trees, n)
			return reference(g.fields, len(g.trees)-1, n.Offset)
		}
	case isReference(n):
		g.err = g.errorAt(n.Offset, "column %q %s", n.Path[0].Text, g.ungrouped)
	case n.Kind == syntax.Name: // The struct may be a key.
		parent, last := *n, len(n.Path)-1
		parent.Path = n.Path[:last]
		return fieldOf(g.rewrite(&parent), n.Path[last].Text)
	}
	return withArgs(n, g.rewrite)
}

// indexOf returns the position of the tree that means the same as n, or -1.
func (p *Planner) indexOf(trees []*syntax.Node, n *syntax.Node) int {
	return slices.IndexFunc(trees, func(tree *syntax.Node) bool { return tree != nil && p.same(tree, n) })
}

func (p *Planner) same(a, b *syntax.Node) bool {
	switch {
	case a.Kind != b.Kind:
		return false
	case a.Kind == syntax.Param: // Tools write a constant as a ? each time that it stands in the text.
		return reflect.DeepEqual(p.Statement.Params[a.Index], p.Statement.Params[b.Index])
	}
	sameText := a.Text == b.Text || (a.Kind == syntax.Call || a.Kind == syntax.Cast) && strings.EqualFold(a.Text, b.Text)
	return a.Index == b.Index && sameText && slices.Equal(a.Path, b.Path) && slices.EqualFunc(a.Args, b.Args, p.same)
}
