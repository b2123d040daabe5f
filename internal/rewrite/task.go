package rewrite

import (
	"bufio"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"math"

	"github.com/fxamacker/cbor/v2"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/layout"
)

// taskFormat must rise with any change to the types that tasks and reports encode, or to how shards divide a bin's rows.
const taskFormat = 3

// A task is a shard of a bin, on its way to another machine.
type task struct {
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

var (
	encoding, _ = cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	decoding, _ = cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed, FieldNameByteString: cbor.FieldNameByteStringAllowed,
		MaxArrayElements: math.MaxInt32,
	}.DecMode()
)

func encode(value any) ([]byte, error) {
	data, err := encoding.Marshal(value)
	return append([]byte{taskFormat}, data...), err
}

func decode(what string, data []byte, value any) (err error) {
	defer fault.Recover(&err)
	if len(data) == 0 || data[0] != taskFormat {
		return fault.Invalid("the %s has another format; give the executors the server's version of flightd", what)
	}
	if err := decoding.Unmarshal(data[1:], value); err != nil {
		return fault.Invalid("the %s is damaged: %v", what, err)
	}
	return nil
}

// EncodeTask returns a shard of a bin as RunTask takes it.
func EncodeTask(schema *snapshot.Schema, bin layout.Bin, shard Shard) ([]byte, error) {
	return encode(task{schema, bin, shard})
}

// RunTask runs an encoded task, and returns the report that CheckReport takes. Beside the new files
// it stores the map of their rows, under one more id. On error, it leaves nothing in the store.
func RunTask(ctx context.Context, env Env, encoded []byte) (_ []byte, err error) {
	var t task
	if err := decode("task", encoded, &t); err != nil {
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
	return encode(report)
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
	encoder := encoding.NewEncoder(out)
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
