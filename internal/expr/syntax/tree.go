// Package syntax parses SQL expressions into trees. It knows nothing of columns or types.
// A parser of statements can drive a Parser token by token, and ask it for expressions.
package syntax

import (
	"fmt"
	"iter"
	"slices"
	"unicode/utf8"

	"flightd/internal/fault"
)

// MaxDepth limits how deeply an expression nests. Chains of AND or OR, and IN lists, are one
// level however long they are.
const MaxDepth = 1000

// Kind says what a Node is, and so which of its fields are set.
type Kind uint8

// NOT IN, NOT LIKE and their like are a Not around the plain form.
const (
	Null Kind = iota
	True
	False
	Number     // Text, with any minus sign
	String     // Text, without quotes or escapes
	Bytes      // Text holds the hex digits of X'…'
	Param      // ?, the Index-th of the source
	Name       // Path
	Call       // Text(Args...). A bare current_date also has a Path, as a column of that name wins.
	Cast       // CAST(Args[0] AS Text), also for :: and for DATE '…'
	And        // two or more Args
	Or         // two or more Args
	Not        // Args[0]
	Compare    // Args[0] Text Args[1], where Text is one of = <> < <= > >=
	Is         // Args[0] IS NOT DISTINCT FROM Args[1], also for IS NULL and IS TRUE
	Between    // Args[0] BETWEEN Args[1] AND Args[2]
	In         // Args[0] IN (Args[1:]...)
	Like       // Args[0] Text Args[1] [ESCAPE Args[2]], where Text is LIKE or ILIKE
	Concat     // Args[0] || Args[1]
	Arithmetic // Args[0] Text Args[1], where Text is one of + - * / %
	Negate     // -Args[0]
	Star       // the * of count(*)
	Distinct   // DISTINCT Args[0], as the first argument of a Call
	Filter     // Args[0] FILTER (WHERE Args[1])
	Subquery   // (SELECT …), the Index-th of the source. After IN, it is the only item.
	TryCast    // TRY_CAST(Args[0] AS Text)
	Case       // CASE WHEN Args[0] THEN Args[1] … ELSE Args[last] END. A missing ELSE is a Null.
	SimpleCase // CASE Args[0] WHEN Args[1] THEN Args[2] … ELSE Args[last] END, likewise
	Row        // (Args...) or ROW(Args...)
	List       // [Args...] or ARRAY[Args...]
	Struct     // {Path[0]: Args[0], …}
	Subscript  // Args[0][Args[1]]
	Field      // Args[0].Path[0], as in (a).b or f(x).b. A plain a.b is a Name.
)

// Node is an expression. Args are in the order of the text, except in trim(characters FROM x), position and percentile_cont.
type Node struct {
	Kind Kind
	// Offset is the byte at which the node's operator, or the node itself, starts.
	Offset int
	Text   string
	Path   []Identifier
	Args   []*Node
	Index  int

	height int
}

// All yields the node and those below it, in the order of the text.
func (n *Node) All() iter.Seq[*Node] { return func(yield func(*Node) bool) { n.walk(yield) } }

func (n *Node) walk(yield func(*Node) bool) bool {
	return yield(n) && !slices.ContainsFunc(n.Args, func(arg *Node) bool { return !arg.walk(yield) })
}

// Map returns a copy of the tree, in which change has seen each node in the order of the text.
func (n *Node) Map(change func(*Node)) *Node {
	copied := *n
	change(&copied)
	copied.Args = make([]*Node, len(n.Args))
	for i, arg := range n.Args {
		copied.Args[i] = arg.Map(change)
	}
	return &copied
}

// Count returns how many nodes of a kind the tree has.
func (n *Node) Count(kind Kind) (count int) {
	for node := range n.All() {
		if node.Kind == kind {
			count++
		}
	}
	return count
}

// Identifier is one part of a dotted name.
type Identifier struct {
	Text   string
	Quoted bool
}

// ErrorAt returns an ErrInvalid that places cause at a byte offset of source.
// It gives the position in characters, counted from 1.
func ErrorAt(source string, offset int, cause error) error {
	near := "the end"
	if offset < len(source) {
		near = fmt.Sprintf("near %.24q", source[offset:])
	}
	return fault.Invalid("at position %d (%s): %w", utf8.RuneCountInString(source[:offset])+1, near, cause)
}
