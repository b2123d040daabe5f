package deltalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// logicalFile is what an action adds or removes. The same path with another vector is another file,
// so an outside checkpoint may hold both an add and a remove of one path.
type logicalFile struct{ path, vector string }

func logical(path string, v *vector) logicalFile {
	if v == nil {
		return logicalFile{path: path}
	}
	return logicalFile{path, v.Place}
}

// replay builds a version from a checkpoint and the commits after it.
type replay struct {
	state
	log  *Log
	live map[logicalFile]*entry
}

func (r *replay) apply(ctx context.Context, file logFile, content []byte) (err error) {
	defer fault.Recover(&err)
	if file.suffix == checkpointSuffix {
		return readCheckpoint(ctx, content, r.take)
	}
	if !bytes.Contains(content, []byte(`"flightdVersion":`)) {
		return errors.New("flightd did not write it")
	}
	return readActions(bytes.NewReader(content), r.take)
}

func (r *replay) take(a action) error {
	switch {
	case a.Protocol != nil:
		r.features, r.lacksFeed = union(a.Protocol.ReaderFeatures), !slices.Contains(a.Protocol.WriterFeatures, changeDataFeed)
	case a.Metadata != nil:
		r.metadata = a.Metadata
	case a.Remove != nil:
		delete(r.live, logical(a.Remove.Path, a.Remove.Vector))
	case a.Add != nil:
		_, id, ours := snapshot.ParsePath(r.log.path(a.Add.Path))
		if v := a.Add.Vector; !ours || v.inFile() && len(v.Place) != len(vectorDir)+len(z85(make([]byte, 16))) {
			return fmt.Errorf("flightd did not add %s", a.Add.Path)
		}
		r.live[logical(a.Add.Path, a.Add.Vector)] = &entry{id, a.Add.Vector, a.Add.Size, a.Add.ModificationTime}
	}
	return nil
}

func readActions(lines io.Reader, take func(action) error) error {
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var a action
		if err := decoder.Decode(&a); err != nil {
			return err
		}
		if err := take(a); err != nil {
			return err
		}
	}
	return nil
}

func readCheckpoint(ctx context.Context, content []byte, take func(action) error) error {
	parquetFile, err := file.NewParquetReader(bytes.NewReader(content))
	if err != nil {
		return err
	}
	reader, err := pqarrow.NewFileReader(parquetFile, pqarrow.ArrowReadProperties{BatchSize: 1024}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	var columns []int
	for i, column := range parquetFile.MetaData().Schema.Columns() {
		if !strings.HasPrefix(column.Path(), "add.stats") {
			columns = append(columns, i)
		}
	}
	batches, err := reader.GetRecordReader(ctx, columns, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	for batches.Next() {
		var lines bytes.Buffer
		if err := errors.Join(array.RecordToJSON(batches.RecordBatch(), &lines), readActions(&lines, take)); err != nil {
			return err
		}
	}
	return batches.Err()
}
