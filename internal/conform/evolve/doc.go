// Package evolve makes a table's schema and changes it: it adds, replaces and widens columns, grows
// their categories, and merges concurrent changes. Data files are never rewritten for these.
package evolve
