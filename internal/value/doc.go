// Package value defines a single value of a column: how it orders, its key, its decimal form and
// its text form, and how it is read from and written to an Arrow array. It also holds the one
// table of type names, and time zones.
package value
