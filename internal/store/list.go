package store

import (
	"context"
	"os"
	"path"
)

// ListAfter implements Store.
func (d *Disk) ListAfter(ctx context.Context, dir, after string) (entries []Entry, err error) {
	names, err := os.ReadDir(d.Locate(dir))
	if err != nil {
		return nil, unlessMissing(err)
	}
	for _, name := range names {
		if name.IsDir() || name.Name() <= after {
			continue
		}
		if info, err := name.Info(); err == nil {
			entries = append(entries, Entry{Path: path.Join(dir, name.Name()), Bytes: info.Size()})
		} else if unlessMissing(err) != nil {
			return nil, err
		} else if name.Name()[0] != '.' { // The file that replaces it may be newer than these names.
			return d.ListAfter(ctx, dir, after)
		}
	}
	return entries, nil
}
