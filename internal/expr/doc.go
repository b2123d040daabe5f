// Package expr compiles SQL expressions against a table's columns.
//
// Package syntax parses the text. The binder then checks types, folds constants, and builds a tree
// of evaluators. A Compiled runs that tree on a chunk of rows at a time. Each operator is defined by
// a function of boxed values, and most also have a typed loop from package vector.
//
// For a filter, the tree is lowered to a predicate.Condition, which tests bare columns directly and
// keeps an evaluator only for the rest.
package expr
