//go:build !linux

package output

import "os"

func growPipe(*os.File) {}
