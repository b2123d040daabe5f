// Package expr compiles SQL expressions against a table's columns.
//
// Package syntax parses the text. The binder then checks types, folds constants, and builds a tree
// of evaluators. A Compiled runs that tree. For a filter, it is lowered to a
// predicate.Condition, which tests bare columns directly and keeps an evaluator only for the rest.
package expr
