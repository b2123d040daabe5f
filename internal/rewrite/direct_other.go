//go:build !linux

package rewrite

import "os"

func bypassCache(*os.File) bool { return false }
