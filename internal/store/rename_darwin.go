package store

import (
	"os"

	"golang.org/x/sys/unix"
)

func renameExclusive(from, to string) error {
	return os.NewSyscallError("rename to "+to, unix.RenamexNp(from, to, unix.RENAME_EXCL))
}
