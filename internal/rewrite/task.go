package rewrite

import (
	"bufio"
	"context"
	"errors"
	"hash/crc32"
	"io"

	"flightd/internal/snapshot"
	"flightd/internal/task"
	"flightd/layout"
)

// A shardTask is a shard of a bin, on its way to another machine.
type shardTask struct {
	Schema *snapshot.Schema
	Bin    layout.Bin
	Shard  Shard
}

// A Report is what a task made.
type Report struct {
	Files []*snapshot.File
	Map   rowMap
	// Digest is the sum of the hashes of the copied rows' ids. With it, Join checks that the tasks
	// together copied each live row once.
	Digest uint64
}

// A rowMap is a file in the store that holds an origin for each new row group.
type rowMap struct {
	ID       snapshot.FileID
	Bytes    int64
	Checksum uint32
}

// EncodeTask returns a shard of a bin as RunTask takes it.
func EncodeTask(schema *snapshot.Schema, bin layout.Bin, shard Shard) ([]byte, error) {
	return task.Encode(shardTask{schema, bin, shard})
}

// RunTask runs an encoded task, and returns the report that CheckReport takes. Beside the new files
// it stores the map of their rows, under one more id. On error, it leaves nothing in the store.
func RunTask(ctx context.Context, env Env, encoded []byte) (_ []byte, err error) {
	var t shardTask
	if err := task.Decode("task", encoded, &t); err != nil {
		return nil, err
	}
	env.Shard = t.Shard
	result, err := Run(ctx, env, t.Schema, t.Bin)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	report := Report{Files: result.Files}
	if err := report.storeMap(ctx, env, t.Bin.Files[0].Table, result.origins); err != nil {
		return nil, errors.Join(err, result.deleteFiles(ctx, env))
	}
	return task.Encode(report)
}

func (r *Report) storeMap(ctx context.Context, env Env, table snapshot.TableID, origins []origin) (err error) {
	if r.Map.ID, err = env.NewFileID(); err != nil {
		return err
	}
	file, err := env.Store.Create(ctx, table.Path(r.Map.ID))
	if err != nil {
		return err
	}
	defer file.Abort()
	out := bufio.NewWriterSize(io.MultiWriter(file, &r.Map), mapBufferBytes)
	encoder := task.Encoding.NewEncoder(out)
	for _, o := range origins {
		if err := o.load(); err != nil {
			return err
		}
		for id := range o.ids {
			r.Digest += hashID(id)
		}
		if err := encoder.Encode(o); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return file.Finish()
}

// Write counts bytes into the map's size and checksum.
func (m *rowMap) Write(p []byte) (int, error) {
	m.Bytes, m.Checksum = m.Bytes+int64(len(p)), crc32.Update(m.Checksum, crc32.IEEETable, p)
	return len(p), nil
}
