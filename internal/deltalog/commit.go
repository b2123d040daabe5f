package deltalog

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/btree"
	"golang.org/x/sync/errgroup"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

const (
	// filesPerEdit is about how many files can be compared in the time that one commit's edits are read.
	filesPerEdit  = 64
	vectorWriters = 8
	// stoppedSchema stands in for columns that Delta may have no words for.
	stoppedSchema = `{"type":"struct","fields":[{"name":"none","type":"string","nullable":true,"metadata":{}}]}`
)

func (s *state) stopped() bool { return slices.Contains(s.features, stoppedFeature) }

// change is one data file's part in a commit. Either side may be nil.
type change struct{ from, to *entry }

// commit writes the version that leads from latest to head, unless they are alike.
func (l *Log) commit(ctx context.Context, head *snapshot.Snapshot, kept []string) (err error) {
	last := l.latest
	next, now := last, time.Now().UnixMilli()
	next.version, next.table = last.version+1, head
	touched := sync.OnceValue(func() []snapshot.FileID { return l.touched(head) })
	var translated *schema
	var changes []change
	switch translated, l.obstacle = l.admit(head, slices.Contains(kept, columnMapping), touched); {
	case l.obstacle == nil:
		if head.Totals.DeletedRows > 0 {
			kept = union(kept, deletionVectors)
		}
		next.declare(translated.text, union(kept, translated.features...), now)
		if changes, err = l.changes(ctx, head, touched(), now); err != nil {
			return err
		}
	case last.stopped() || last.version < 0:
		return nil
	default:
		next.declare(stoppedSchema, []string{stoppedFeature}, now)
		next.table = nil
		for e := range last.files.Values() {
			changes = append(changes, change{from: e})
		}
	}
	if len(changes) == 0 && next.metadata == last.metadata {
		l.latest.table = head
		return nil
	}
	next.apply(changes)

	// Without a version before it, only the first can do without a checkpoint.
	fresh := last.metadata == nil
	if fresh && next.version > 0 {
		if err := l.writeCheckpoint(ctx, next, false); err != nil {
			return err
		}
	}
	info := &commitInfo{Timestamp: now, Operation: "WRITE", Engine: "flightd", Source: head.Version}
	if err := l.writeCommit(ctx, info, next, changes); err != nil {
		return err
	}
	if l.latest = next; fresh {
		l.bases = []base{next.base()}
	}
	for _, c := range changes {
		if c.from != nil && c.from.vector.inFile() {
			l.retired[l.vectorPath(c.from.vector)] = next.version
		}
	}
	return nil
}

// declare keeps the metadata if it already says this.
func (s *state) declare(text string, features []string, now int64) {
	m := &metadata{ID: uuid.NewString(), CreatedTime: now}
	if s.metadata != nil {
		if s.metadata.Schema == text && slices.Equal(s.features, features) {
			return
		}
		m.ID, m.CreatedTime = s.metadata.ID, s.metadata.CreatedTime
	}
	m.Schema = text
	s.features, s.metadata = features, m
}

// whole returns the state's protocol and metadata, with the parts that follow from the rest.
func (s *state) whole() (*protocol, *metadata) {
	m := *s.metadata
	m.Format.Provider, m.Format.Options = "parquet", settings{}
	m.PartitionColumns, m.Configuration = []string{}, configuration(s.features)
	return newProtocol(s.features), &m
}

func (s *state) apply(changes []change) {
	s.actions += int64(len(changes))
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

// changes compares the log with head, and stores the new deletion vectors.
func (l *Log) changes(ctx context.Context, head *snapshot.Snapshot, touched []snapshot.FileID, now int64) (changes []change, err error) {
	writers, writing := errgroup.WithContext(ctx)
	writers.SetLimit(vectorWriters)
	written := false
	for _, id := range touched {
		c := change{from: l.latest.files.Get(id)}
		if file := head.File(id); file != nil {
			v, content, err := newVector(file)
			if err != nil {
				_ = writers.Wait()
				return nil, err
			}
			if c.from != nil && c.from.vector.sameRows(v) {
				continue
			}
			if c.to = (&entry{id, v, now}); content != nil {
				written = true
				writers.Go(func() (err error) {
					defer fault.Recover(&err)
					return l.writeVector(writing, v, content)
				})
			}
		}
		if c != (change{}) {
			changes = append(changes, c)
		}
	}
	if err := writers.Wait(); err != nil || !written {
		return changes, err
	}
	return changes, l.store.SyncDir(ctx, l.path(vectorDir))
}

// touched returns, in order, every file that may differ between the log and head.
func (l *Log) touched(head *snapshot.Snapshot) (ids []snapshot.FileID) {
	known := l.latest.table
	if known != nil && (head.Version-known.Version)*filesPerEdit <= head.Totals.Files {
		if ids, err := l.edited(known.Version, head.Version); err == nil { // A vacuum may have forgotten them.
			return ids
		}
	}
	for e := range l.latest.files.Values() {
		if head.File(e.id) == nil {
			ids = append(ids, e.id)
		}
	}
	for file := range head.Files() {
		if known == nil || known.File(file.ID) != file {
			ids = append(ids, file.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (l *Log) edited(from, to int64) (ids []snapshot.FileID, err error) {
	for version := from; version < to; version++ {
		edits, err := l.source.Edits(version)
		if err != nil {
			return nil, err
		}
		for _, edit := range edits {
			ids = slices.AppendSeq(append(ids, edit.Remove...), maps.Keys(edit.Delete))
			for _, file := range edit.Add {
				ids = append(ids, file.ID)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// writeCommit also syncs the folder, so that no crash takes back a version that a reader saw built on.
func (l *Log) writeCommit(ctx context.Context, info *commitInfo, next state, changes []change) error {
	err := l.write(ctx, l.versionPath(next.version, commitSuffix), func(w io.Writer) (err error) {
		lines := json.NewEncoder(w)
		emit := func(a action) {
			if err == nil {
				err = lines.Encode(a)
			}
		}
		emit(action{CommitInfo: info})
		if next.metadata != l.latest.metadata {
			p, m := next.whole()
			emit(action{Protocol: p})
			emit(action{Metadata: m})
		}
		adding := l.adding(next.table)
		for _, c := range changes {
			if c.from != nil {
				emit(action{Remove: &remove{l.dataName(c.from.id), info.Timestamp, true, c.from.vector}})
			}
			if c.to != nil {
				emit(action{Add: adding(c.to)})
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return l.store.SyncDir(ctx, l.path(logDir))
}

// adding returns a maker of actions for the files of a table. A stopped log has neither.
func (l *Log) adding(table *snapshot.Snapshot) func(*entry) *add {
	var columns []statColumn
	var stats []byte
	if table != nil {
		columns = statColumns(table.Schema)
	}
	none := settings{}
	return func(e *entry) *add {
		file := table.File(e.id)
		stats = appendStats(stats[:0], columns, file)
		return &add{l.dataName(e.id), none, file.Bytes, e.millis, true, string(stats), e.vector}
	}
}
