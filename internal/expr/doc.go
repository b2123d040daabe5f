// Package expr compiles SQL expressions against a table's columns.
//
// Package syntax parses the text. The binder here walks the tree: it finds columns, parameters and
// subqueries, and has packages term and builtin check the types of each operator and function. That
// gives a tree of evaluators from package eval. A Compiled runs it, and a filter is that tree lowered
// to a predicate.Condition.
package expr
