//go:build unix

package main

import "syscall"

// keepFilesPrivate covers the files whose modes flightd does not choose, such as Badger's.
func keepFilesPrivate() { syscall.Umask(0o077) }
