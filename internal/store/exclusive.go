package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"flightd/internal/fault"
)

// PutNew stores a file that appears whole or not at all, unless its name is taken. It returns nil if this call made
// the file, and fs.ErrExist if another did. After any other error the file may exist, or may still arrive.
func PutNew(ctx context.Context, st Store, path string, content []byte) error {
	return Write(ctx, st.Add, path, fill(content))
}

// CheckExclusive proves that the store refuses a second PutNew of one name. Some S3 servers ignore the condition
// without a word. It writes a file in dir whose name starts with a dot, and deletes it again.
func CheckExclusive(ctx context.Context, st Store, dir string) error {
	probe := path.Join(dir, ".probe-"+rand.Text())
	if err := PutNew(ctx, st, probe, []byte("first")); err != nil {
		return err
	}
	defer func() { _ = st.Delete(context.WithoutCancel(ctx), probe) }() // One that stays does no harm.
	err := PutNew(ctx, st, probe, []byte("second"))
	if err == nil {
		return fault.Invalid("the store %s ignores conditional creates (If-None-Match): it let a second file replace the first, "+
			"so two servers could overwrite each other's commits; use a store, or a version of it, that has them", st.Locate(""))
	} else if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// moveExclusive gives a file another name in one step, which fails with fs.ErrExist if that name is taken.
// It tries each way in turn, until the file system has one.
func moveExclusive(from, to string, ways ...func(from, to string) error) error {
	file, err := os.Lstat(from)
	if err != nil {
		return err
	}
	for _, way := range ways {
		if err = way(from, to); err != nil {
			// A network share may do the work, lose its answer, and then refuse the repeated request. See link(2).
			if found, statErr := os.Lstat(to); statErr == nil && os.SameFile(file, found) {
				err = nil
			}
		}
		if err == nil {
			_ = os.Remove(from) // A link leaves the old name. Like a crash here, a failure leaves a hidden file.
			return nil
		}
		// Linux says EPERM for a link, and EINVAL for a rename, that a file system lacks.
		if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EPERM) && !errors.Is(err, syscall.EINVAL) {
			return err
		}
	}
	return fault.Invalid("cannot create %s exclusively, as its file system has neither hard links nor renames that refuse to replace: %v", to, err)
}
