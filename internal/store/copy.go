package store

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"

	"flightd/internal/parallel"
)

const (
	copyBytes = 4 << 20
	// maxStarts bounds how often Write begins one file.
	maxStarts = 4
)

// Write starts a file with a Store's Create, Replace or Add, fills it and finishes it. After ErrStartOver
// it does all that again, so content must write the whole file at each call.
func Write(ctx context.Context, start func(context.Context, string) (Writer, error), path string, content func(io.Writer) error) (err error) {
	for range maxStarts {
		if err = writeOnce(ctx, start, path, content); !errors.Is(err, ErrStartOver) {
			break
		}
	}
	return err
}

func writeOnce(ctx context.Context, start func(context.Context, string) (Writer, error), path string, content func(io.Writer) error) error {
	file, err := start(ctx, path)
	if err != nil {
		return err
	}
	defer file.Abort()
	buffered := bufio.NewWriterSize(file, 32<<10)
	if err := cmp.Or(content(buffered), buffered.Flush()); err != nil {
		return err
	}
	return file.Finish()
}

// Put stores a file that appears whole or not at all, in place of any of that name.
func Put(ctx context.Context, st Store, path string, content []byte) error {
	return Write(ctx, st.Replace, path, fill(content))
}

func fill(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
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

// Copy is Put for the content of a file in another store.
func Copy(ctx context.Context, to Store, path string, from Store, file Entry) error {
	return Write(ctx, to.Replace, path, func(w io.Writer) error { return CopyTo(ctx, w, from, file) })
}

// Each runs as many calls at once as suit the store, until one fails.
func Each[T any](ctx context.Context, st Store, items []T, call func(context.Context, T) error) error {
	return parallel.Each(ctx, Parallelism(st, runtime.GOMAXPROCS(0)), slices.Values(items), call)
}
