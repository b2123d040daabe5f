// Package predicate holds a filter in the form that scans use, and selects the rows that pass it.
//
// That form is a Condition: a tree of AND and OR over tests of single columns against sets of
// values. Package expr produces it from SQL, and package skip checks it against statistics.
package predicate
