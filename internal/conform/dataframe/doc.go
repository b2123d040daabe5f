// Package dataframe knows the metadata that pandas and Polars attach to Arrow schemas, and keeps it
// true as a table changes, so that a DataFrame comes back as it was sent.
package dataframe
