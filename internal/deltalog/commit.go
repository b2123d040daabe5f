package deltalog

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/btree"

	"flightd/internal/parallel"
	"flightd/internal/snapshot"
)

const (
	vectorWriters = 8
	// stoppedSchema is the schema of a stopped log, as Delta Lake may lack the table's types.
	stoppedSchema = `{"type":"struct","fields":[{"name":"none","type":"string","nullable":true,"metadata":{}}]}`
)

func (s *state) stopped() bool { return slices.Contains(s.features, stoppedFeature) }

// change is what a commit does to one data file. from is nil for an added file, and to for a removed one.
type change struct{ from, to *entry }

// commit writes the next Delta version, which shows table after the edits of r. It declares the features that
// table needs, and those in kept. If there are no edits and nothing new to declare, it writes nothing.
func (l *Log) commit(ctx context.Context, table *snapshot.Snapshot, r run, kept []string) (err error) {
	last := l.latest
	next, now, touched := last, time.Now().UnixMilli(), r.touched()
	next.version, next.table = last.version+1, table
	var translated *schema
	var changes []change
	switch translated, l.stopReason = l.checkCompatible(table, slices.Contains(kept, columnMapping), touched); {
	case l.stopReason == nil:
		if table.Totals.DeletedRows > 0 {
			kept = union(kept, deletionVectors)
		}
		next.declare(translated.text, union(kept, translated.features...), now)
		if last.table == nil { // The log is empty, so every file is new to it.
			for file := range table.Files() {
				touched = append(touched, file.ID)
			}
		}
		if changes, err = l.changes(ctx, table, touched, now); err != nil {
			return err
		}
	case last.stopped() || last.version < 0:
		return nil
	default:
		next.declare(stoppedSchema, []string{stoppedFeature}, now)
		next.table, r.kind = nil, changing
		for e := range last.files.Values() {
			changes = append(changes, change{from: e})
		}
	}
	if r.edits == nil && next.metadata == last.metadata {
		l.latest.table = table
		return nil
	}
	next.apply(changes)

	// A rebuilt log starts from a checkpoint. It skips a version number, so that a streaming reader fails instead
	// of taking all of the table's rows for new ones.
	rebuilt := last.metadata == nil
	if rebuilt && next.version > 0 {
		next.version++
		if err := l.writeCheckpoint(ctx, next, false); err != nil {
			return err
		}
		if err := l.writeLastCheckpoint(ctx, next); err != nil {
			return err
		}
	}
	if err := l.writeCommit(ctx, &commitInfo{Timestamp: now, Source: table.Version}, r.kind, next, changes); err != nil {
		return err
	}
	if l.latest, l.actions = next, l.actions+len(changes); rebuilt {
		l.oldest, l.checkpointed, l.actions = next.version, next.version, 0
	}
	for _, c := range changes {
		if c.from != nil && c.from.vector.inFile() {
			l.retired[l.vectorPath(c.from.vector)] = next.version
		}
	}
	return nil
}

// declare sets the schema and the features. If neither changes, the metadata keeps its pointer, and is not written
// again.
func (s *state) declare(text string, features []string, now int64) {
	m := &metadata{ID: uuid.NewString(), CreatedTime: now}
	if s.metadata != nil {
		if sameJSON(s.metadata.Schema, text) && slices.Equal(s.features, features) && !s.lacksFeed {
			return
		}
		m.ID, m.CreatedTime = s.metadata.ID, s.metadata.CreatedTime
	}
	m.Schema = text
	s.features, s.metadata, s.lacksFeed = features, m, false
}

// sameJSON compares by value, because another program's checkpoint may format the schema differently.
func sameJSON(a, b string) bool {
	var x, y any
	return a == b || json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}

// protocolAndMetadata returns these two actions, with their constant and derived fields filled in.
func (s *state) protocolAndMetadata() (*protocol, *metadata) {
	m := *s.metadata
	m.Format.Provider, m.Format.Options = "parquet", settings{}
	m.PartitionColumns, m.Configuration = []string{}, configuration(s.features)
	return newProtocol(s.features), &m
}

func (s *state) apply(changes []change) {
	s.files = s.files.With(func(files *btree.Map[snapshot.FileID, *entry]) {
		for _, c := range changes {
			if c.to != nil {
				files.Set(c.to.id, c.to)
			} else {
				files.Delete(c.from.id)
			}
		}
	})
}

// changes returns how the touched files differ between the log and head, and stores their new deletion vectors.
func (l *Log) changes(ctx context.Context, head *snapshot.Snapshot, touched []snapshot.FileID, now int64) (changes []change, err error) {
	vectorFiles := map[*vector][]byte{}
	for _, id := range touched {
		c := change{from: l.latest.files.Get(id)}
		if file := head.File(id); file != nil {
			v, content := newVector(file)
			if c.from != nil && c.from.vector.sameRows(v) {
				continue
			}
			if c.to = (&entry{id, v, file.Bytes, now}); content != nil {
				vectorFiles[v] = content
			}
		}
		if c != (change{}) {
			changes = append(changes, c)
		}
	}
	if len(vectorFiles) == 0 {
		return changes, nil
	}
	if err := parallel.Each(ctx, vectorWriters, maps.Keys(vectorFiles), func(ctx context.Context, v *vector) error {
		return l.writeVector(ctx, v, vectorFiles[v])
	}); err != nil {
		return nil, err
	}
	return changes, l.store.SyncDir(ctx, l.path(vectorDir))
}

// writeCommit also syncs the folder, so that a crash cannot lose a version and keep a later one.
func (l *Log) writeCommit(ctx context.Context, info *commitInfo, k kind, next state, changes []change) error {
	info.Engine, info.Operation = "flightd", "WRITE"
	if k == optimizing {
		info.Operation = "OPTIMIZE"
	}
	err := l.write(ctx, l.versionPath(next.version, commitSuffix), func(w io.Writer) (err error) {
		lines := json.NewEncoder(w)
		emit := func(a action) {
			if err == nil {
				err = lines.Encode(a)
			}
		}
		emit(action{CommitInfo: info})
		if next.metadata != l.latest.metadata {
			p, m := next.protocolAndMetadata()
			emit(action{Protocol: p})
			emit(action{Metadata: m})
		}
		addActions := l.addActions(next.table, k != optimizing)
		for _, c := range changes {
			if c.from != nil {
				emit(action{Remove: &remove{l.dataName(c.from.id), info.Timestamp, k != optimizing, true, settings{}, c.from.bytes, c.from.vector}})
			}
			if c.to != nil {
				emit(action{Add: addActions(c.to)})
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return l.store.SyncDir(ctx, l.path(logDir))
}

// addActions returns a function that makes the add action of one of the table's files. The table is nil in a
// stopped log, which adds no files.
func (l *Log) addActions(table *snapshot.Snapshot, dataChange bool) func(*entry) *add {
	var columns []statColumn
	var stats []byte
	if table != nil {
		columns = statColumns(table.Schema)
	}
	none := settings{}
	return func(e *entry) *add {
		file := table.File(e.id)
		stats = appendStats(stats[:0], columns, file)
		return &add{l.dataName(e.id), none, file.Bytes, e.millis, dataChange, string(stats), e.vector}
	}
}
