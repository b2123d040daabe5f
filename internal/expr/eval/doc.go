// Package eval runs a tree of evaluators on columns. It checks no types: package term builds the trees.
//
// A Program runs a tree on a chunk of rows at a time. Each operator is defined by a function of boxed
// values, and most also have a typed loop from package vector. Lower turns a tree into a filter's
// condition, and Program.Within finds what statistics prove of its values.
package eval
