package primary_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/commitlog"
	"flightd/internal/deltalog"
	"flightd/internal/fault"
	"flightd/internal/primary"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
	"flightd/skip"
)

var seeds = flag.Uint64("seeds", 3, "how many simulations to run")

// simulation runs real manifests on one bucket. A server takes over whenever it likes, as if all clocks were wrong.
// A pause runs the others' steps inside one of its requests. Those may be on another goroutine, so checks use assert.
type simulation struct {
	*testing.T
	network
	bucket  *bucket
	servers []*server
	// witness follows the log without faults.
	witness *server
	steps   int
	// versions holds the files of each version that any server has shown.
	versions map[int64][]snapshot.FileID
	// acknowledged holds the files whose commits succeeded, and that no commit has tried to remove.
	acknowledged map[snapshot.FileID]bool
	ids          map[uint64]bool
	// deltaName is the Delta log's newest commit, which shows the table version deltaSource.
	deltaName   string
	deltaSource int
}

type server struct {
	primary.Options
	delta   *deltalog.Publisher
	running bool
}

func (s *simulation) open(dir string, n *network) primary.Options {
	m, err := manifest.Open(filepath.Join(dir, "manifest"), manifest.Options{})
	require.NoError(s, err)
	return primary.Options{
		Dir: dir, Manifest: m, Store: link{s.bucket, n}, Silence: 1, Timing: manifest.Timing{Heartbeat: time.Hour, TrimDelay: 1},
	}
}

func (s *simulation) run(steps int) {
	for ; steps > 0 && s.steps > 0 && !s.Failed(); steps-- {
		if len(s.late) > 0 && s.random.IntN(8) == 0 {
			at := s.random.IntN(len(s.late))
			s.late[at]()
			s.late = slices.Delete(s.late, at, at+1)
		}
		if v := s.servers[s.random.IntN(len(s.servers))]; !v.running {
			s.steps--
			v.running = true
			err := s.step(v)
			v.running = false
			// A start may also be refused for what another server did while this one paused.
			assert.NotErrorIs(s, err, fault.ErrCorrupt)
			s.check(v)
		}
	}
}

func (s *simulation) step(v *server) error {
	ctx, m := context.Background(), v.Manifest
	switch choice := s.random.IntN(40); {
	case choice == 0: // The server stops, and half the time loses its data folder.
		err := m.Close()
		v.Options = s.open([]string{v.Dir, s.TempDir()}[s.random.IntN(2)], &s.network)
		return err
	case !m.HasLog() || m.Primary() != nil && choice < 5:
		orphans, err := primary.Start(ctx, v.Options)
		return s.begin(v, orphans, err)
	case m.Primary() != nil && choice < 12:
		find, err := primary.Promote(ctx, v.Options)
		if err != nil {
			return err
		}
		orphans, err := find(ctx)
		return s.begin(v, orphans, err)
	case m.Primary() != nil:
		return m.CatchUp(ctx)
	case choice == 1:
		return m.StepDown(ctx)
	case choice < 10:
		return s.vacuum(v)
	case choice < 18:
		return v.delta.PublishAll(ctx)
	}
	return s.commit(v)
}

func (s *simulation) begin(v *server, orphans []string, err error) error {
	v.delta = deltalog.NewPublisher(v.Manifest, primary.Fence(v.Manifest, v.Store), 0)
	s.delete(v, orphans...)
	return err
}

// delete deletes files at any later time, and without a fence.
func (s *simulation) delete(v *server, names ...string) {
	st := v.Store
	for _, name := range names {
		s.late = append(s.late, func() { _ = st.Delete(context.Background(), name) })
	}
}

// commit adds a file, and may remove one.
func (s *simulation) commit(v *server) error {
	id, err := v.Manifest.NewID()
	if err != nil {
		return err
	}
	assert.False(s, s.ids[id], "id %d was handed out twice", id)
	s.ids[id] = true
	file := &snapshot.File{Table: 1, ID: snapshot.FileID(id), Rows: 1, Bytes: 1, Groups: 1, Stats: &skip.Stats{Rows: 1}}
	if err = store.PutNew(context.Background(), v.Store, file.Path(), []byte{1}); err == nil {
		err = v.Manifest.Commit(func(heads manifest.Catalog) (manifest.Proposal, error) {
			base, edit := &snapshot.Snapshot{Table: 1, Name: "t"}, snapshot.Edit{Operation: snapshot.Append, Add: []*snapshot.File{file}}
			if head := heads.Table("t"); head == nil {
				x := snapshot.Column{ID: 1, Physical: "x", Field: arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Int64}}
				edit.Definition = &snapshot.Definition{Schema: snapshot.NewSchema([]snapshot.Column{x}, arrow.Metadata{}), Properties: snapshot.DefaultProperties()}
			} else if base = head.Snapshot; s.random.IntN(3) == 0 {
				edit.Remove = fileIDs(head)[:1]
				delete(s.acknowledged, edit.Remove[0])
			}
			s.acknowledged[file.ID] = false
			return manifest.Proposal{Changes: []manifest.TableCommit{{Base: base, Edits: []snapshot.Edit{edit}}}}, nil
		})
	}
	if _, stays := s.acknowledged[file.ID]; err == nil && stays {
		s.acknowledged[file.ID] = true
	} else if err != nil && !errors.Is(err, commitlog.ErrUncertain) {
		s.delete(v, file.Path())
	}
	return err
}

// vacuum also writes a checkpoint, and trims the log.
func (s *simulation) vacuum(v *server) error {
	table := v.Manifest.Catalog().Table("t")
	if table == nil {
		return nil
	} else if err := v.delta.Forget(context.Background(), table, table.Version); err != nil {
		return err
	}
	_, unneeded, err := v.Manifest.Forget(table, table.Version)
	for _, file := range unneeded {
		s.delete(v, table.Table.Path(file.ID))
	}
	if err != nil {
		return err
	}
	return v.Manifest.EraseForgotten(v.Manifest.Catalog().Table("t"))
}

func fileIDs(table *manifest.Table) (ids []snapshot.FileID) {
	for file := range table.Files() {
		ids = append(ids, file.ID)
	}
	return ids
}

// check compares a server and the witness with all that was seen before.
func (s *simulation) check(v *server) {
	if err := primary.Follow(context.Background(), s.witness.Options); !errors.Is(err, commitlog.ErrNoLog) {
		assert.NoError(s, err)
	}
	for _, shown := range []*server{v, s.witness} {
		if table := shown.Manifest.Catalog().Table("t"); table != nil && s.versions[table.Version] == nil {
			s.versions[table.Version] = fileIDs(table)
		} else if table != nil {
			assert.Equal(s, s.versions[table.Version], fileIDs(table), "two histories at version %d", table.Version)
		}
	}
	latest := s.witness.Manifest.Catalog().Table("t")
	for id, acknowledged := range s.acknowledged {
		assert.False(s, acknowledged && (latest == nil || latest.File(id) == nil), "the commit of file %d is lost", id)
	}
	for id := range s.ids {
		if file := snapshot.FileID(id); latest != nil && latest.Needs(file) {
			assert.True(s, s.bucket.has(latest.Table.Path(file)), "the live file %d is deleted", id)
		}
	}
}

var deltaSource = regexp.MustCompile(`(?i)"commitInfo":.*"flightd[a-z._]*":(\d+)`)

// checkDelta fails if the newest version of the Delta log goes back to older rows.
func (s *simulation) checkDelta(name string, content []byte) {
	if strings.HasSuffix(name, ".json") && name > s.deltaName {
		if found := deltaSource.FindSubmatch(content); assert.NotNil(s, found, "%s", content) {
			source, _ := strconv.Atoi(string(found[1]))
			assert.GreaterOrEqual(s, source, s.deltaSource, "%s shows older rows than %s", name, s.deltaName)
			s.deltaName, s.deltaSource = name, source
		}
	}
}

func TestServersNeverShowTwoHistoriesOrLoseACommitOrAFile(t *testing.T) {
	slog.SetLogLoggerLevel(slog.LevelError + 1)
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &simulation{
				T: t, steps: 300, network: network{random: rand.New(rand.NewPCG(seed, 0))},
				versions: map[int64][]snapshot.FileID{}, acknowledged: map[snapshot.FileID]bool{}, ids: map[uint64]bool{},
			}
			s.bucket = &bucket{files: map[string][]byte{}, added: s.checkDelta}
			s.pause = func() {
				if s.random.IntN(25) == 0 {
					s.run(1 << s.random.IntN(6))
				}
			}
			s.witness = &server{Options: s.open(t.TempDir(), nil)}
			for range 2 + seed%2 {
				s.servers = append(s.servers, &server{Options: s.open(t.TempDir(), &s.network)})
			}
			s.run(s.steps * 10)
			for _, request := range s.late {
				request()
			}
			old := s.witness
			s.witness = &server{Options: s.open(t.TempDir(), nil)}
			s.check(old)
			require.Greater(t, len(s.versions), 3, "too little happened")
			t.Logf("%d versions in %d epochs", len(s.versions), s.witness.Manifest.Position().Epoch)
			for _, v := range append(s.servers, old, s.witness) {
				require.NoError(t, v.Manifest.Close())
			}
		})
	}
}
