package store

import (
	"context"
	"io"
	"runtime"

	"golang.org/x/sync/errgroup"

	"flightd/internal/fault"
)

const copyBytes = 4 << 20

// Publish stores a file that appears whole or not at all.
func Publish(ctx context.Context, st Store, path string, content func(io.Writer) error) error {
	file, err := st.Replace(ctx, path)
	if err != nil {
		return err
	}
	defer file.Abort()
	if err := content(file); err != nil {
		return err
	}
	return file.Finish()
}

// Put is Publish for content that is in memory.
func Put(ctx context.Context, st Store, path string, content []byte) error {
	return Publish(ctx, st, path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// CopyTo writes all of a file to w.
func CopyTo(ctx context.Context, w io.Writer, st Store, file Entry) error {
	buffer := make([]byte, min(file.Bytes, copyBytes))
	for offset := int64(0); offset < file.Bytes; offset += copyBytes {
		piece := buffer[:min(file.Bytes-offset, copyBytes)]
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := st.ReadAt(ctx, file.Path, piece, offset); err != nil {
			return err
		}
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// Copy publishes a file of one store under a path of another.
func Copy(ctx context.Context, to Store, path string, from Store, file Entry) error {
	return Publish(ctx, to, path, func(w io.Writer) error { return CopyTo(ctx, w, from, file) })
}

// Each runs as many calls at once as suit the store, until one fails.
func Each[T any](ctx context.Context, st Store, items []T, call func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Parallelism(st, runtime.GOMAXPROCS(0)))
	for _, item := range items {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			if err := ctx.Err(); err != nil {
				return err
			}
			return call(ctx, item)
		})
	}
	return group.Wait()
}
