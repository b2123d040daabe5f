//go:build !unix

package main

// keepFilesPrivate does nothing where files take the rights of their folder.
func keepFilesPrivate() {}
