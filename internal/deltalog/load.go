package deltalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/tidwall/btree"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// load reads the latest version back from the store. A log that is damaged, or that another
// program wrote to, is left to be replaced by a checkpoint.
func (l *Log) load(ctx context.Context) error {
	files, err := l.list(ctx)
	if err != nil {
		return err
	}
	// Version numbers keep rising, for readers that remember one. So what a failed Remove left is not built on.
	l.latest, l.bases, l.retired = state{version: l.latest.version}, nil, map[string]int64{}
	if len(files) > 0 && files[0].suffix != "" && files[0].version >= l.latest.version {
		l.latest.version = files[0].version
		needed, bases := l.segment(files)
		contents := make([][]byte, len(needed))
		for i, file := range needed {
			contents[i] = make([]byte, file.Bytes)
			if err := l.store.ReadAt(ctx, file.Path, contents[i], 0); err != nil {
				return err
			}
		}
		if s, err := l.replay(ctx, needed, contents); err == nil {
			l.latest, l.bases = s, bases
		} else if ctx.Err() != nil {
			return err
		} else {
			slog.Warn("a Delta log will be written anew", "location", l.store.Locate(l.table.Dir()), "reason", err)
		}
	}
	for _, file := range files {
		if strings.HasPrefix(path.Base(file.Path), ".") { // It was left half written.
			if err := l.store.Delete(ctx, file.Path); err != nil {
				return err
			}
		} else if path.Dir(file.Path) == l.path(vectorDir) {
			l.retired[file.Path] = max(l.latest.version, 0)
		}
	}
	for e := range l.latest.files.Values() {
		if e.vector.inFile() {
			delete(l.retired, l.vectorPath(e.vector))
		}
	}
	return nil
}

// segment returns the files that make up the latest version, oldest first, and the bases from
// which every later version is there.
func (l *Log) segment(files []listed) (needed []listed, bases []base) {
	present := map[string]listed{}
	for _, file := range files {
		present[file.Path] = file
	}
	for version := files[0].version; version >= 0; version-- {
		commit, ok := present[l.versionPath(version, commitSuffix)]
		if !ok {
			break
		}
		checkpoint, isBase := present[l.versionPath(version, checkpointSuffix)]
		if bases == nil && isBase {
			needed = append(needed, checkpoint)
		} else if bases == nil {
			needed = append(needed, commit)
		}
		if isBase || version == 0 {
			bases = append(bases, base{version: version})
		}
	}
	if bases == nil {
		return nil, nil
	}
	slices.Reverse(needed)
	slices.Reverse(bases)
	return needed, bases
}

func (l *Log) replay(ctx context.Context, files []listed, contents [][]byte) (s state, err error) {
	defer fault.Recover(&err)
	s.version = l.latest.version
	s.files = s.files.With(func(entries *btree.Map[snapshot.FileID, *entry]) {
		for i := 0; i < len(files) && err == nil; i++ {
			take := func(a action) error { return l.take(&s, entries, a) }
			if files[i].suffix == checkpointSuffix {
				err = readCheckpoint(ctx, contents[i], take)
			} else if !bytes.Contains(contents[i], []byte(`"flightdVersion":`)) {
				err = fmt.Errorf("flightd did not write version %d", files[i].version)
			} else {
				err = readActions(bytes.NewReader(contents[i]), take)
			}
		}
	})
	if err == nil && s.metadata == nil {
		err = errors.New("some of its versions are missing")
	}
	return s, err
}

func (l *Log) take(s *state, entries *btree.Map[snapshot.FileID, *entry], a action) error {
	switch {
	case a.Protocol != nil:
		s.features = a.Protocol.ReaderFeatures
	case a.Metadata != nil:
		s.metadata = a.Metadata
	case a.Remove != nil:
		_, id, _ := snapshot.ParsePath(l.path(a.Remove.Path))
		entries.Delete(id)
	case a.Add != nil:
		_, id, ours := snapshot.ParsePath(l.path(a.Add.Path))
		if v := a.Add.Vector; !ours || v.inFile() && len(v.Place) != len(vectorDir)+len(z85(make([]byte, 16))) {
			return fmt.Errorf("flightd did not add %s", a.Add.Path)
		}
		entries.Set(id, &entry{id, a.Add.Vector, a.Add.ModificationTime})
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
