// Package layout decides which files OPTIMIZE rewrites (Pick), and reports how well a table is
// clustered (Quality). It does no I/O. docs/clustering.md explains cubes, runs and the rules.
package layout
