//go:build !linux

package spill

import "os"

func bypassCache(*os.File) bool { return false }
