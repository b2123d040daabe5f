// Package expr binds SQL expressions to columns, and evaluates them.
//
// Text is parsed by package syntax, bound to a table's fields as a tree of typed scalars, and,
// for a filter, lowered to a Condition: a tree without NOT that both Filter.Select and
// package skip read.
package expr
