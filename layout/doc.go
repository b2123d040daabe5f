// Package layout decides where rows belong: which files OPTIMIZE rewrites (Pick), in what order
// their rows go (Order), and how good the result is (Quality). It does no I/O.
package layout
