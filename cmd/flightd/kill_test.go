package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	. "flightd/internal/servertest"
)

var killedTables = []string{"a", "b"}

func launch(t *testing.T, dir string) (*exec.Cmd, *bufio.Reader) {
	cmd := command(t, "serve", "--data", dir, "--listen", "127.0.0.1:0", "--memory", "256MiB", "--log-level", "warn")
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	return cmd, bufio.NewReader(out)
}

func serve(t *testing.T, dir string) (*exec.Cmd, Session) {
	cmd, out := launch(t, dir)
	line, err := out.ReadString('\n')
	require.NoError(t, err, "the server did not start")
	_, address, _ := strings.Cut(strings.TrimSpace(line), "grpc://")
	return cmd, Connect(t, address)
}

func kill(t *testing.T, cmd *exec.Cmd) {
	require.NoError(t, cmd.Process.Kill())
	require.EqualError(t, cmd.Wait(), "signal: killed")
}

// writer changes the rows with one value of p, in one table or in both at once.
type writer struct {
	p   int64
	rng *mathrand.Rand
	// rows holds what was acknowledged in each table, and doubt what was sent since.
	rows  [2][]Row
	doubt [2][]Statement
	// request is the last single statement or commit, with its table.
	request Statement
	table   string
}

func (w *writer) statement() Statement {
	id := 100*w.p + w.rng.Int64N(30)
	rows := []Row{R(id, w.p, w.rng.Int64N(1e9)), R(id+1, w.p, w.rng.Int64N(1e9)), R(id+7, w.p, 0)}
	options := []Statement{
		Append(rows...), Append(rows...), Upsert(rows...), Update(InPartition(w.p), 1), Delete(IDs(id, id+9)),
		OverwriteWhere(IDs(id, id+7), rows...),
	}
	return options[w.rng.IntN(len(options))]
}

func (w *writer) write(ctx context.Context, s Session) error {
	if i := w.rng.IntN(3); i < len(killedTables) {
		w.table, w.request = killedTables[i], w.statement()
		w.doubt[i] = []Statement{w.request}
	} else {
		id, err := s.TryBegin(ctx)
		statements := [2][]Statement{{w.statement()}, {w.statement()}}
		for i, name := range killedTables {
			if err == nil {
				_, err = s.Run(ctx, name, statements[i][0].In(id))
			}
		}
		if err != nil {
			return err
		}
		w.table, w.request, w.doubt = "", Action("commit").In(id), statements
	}
	w.request = w.request.With("request_id", rand.Text())
	_, err := s.Run(ctx, w.table, w.request)
	if err == nil {
		w.settle()
	}
	return err
}

func (w *writer) settle() {
	for i := range w.rows {
		w.rows[i], w.doubt[i] = After(w.rows[i], w.doubt[i]...), nil
	}
}

// recover checks that all is there that was acknowledged, and the commit in doubt whole just if
// the server remembers its request id. It reports whether that commit had landed.
func (w *writer) recover(s Session) (landed bool) {
	stored := func() (rows [2][]Row) {
		for i, name := range killedTables {
			rows[i] = s.Rows(name, "where", InPartition(w.p).SQL)
		}
		return rows
	}
	if len(w.doubt[0])+len(w.doubt[1]) > 0 {
		before, found := w.rows, stored()
		outcome, err := s.Run(s.T.Context(), w.table, w.request)
		if w.table == "" && status.Code(err) == codes.NotFound {
			w.doubt = [2][]Statement{}
		} else {
			require.NoError(s.T, err)
		}
		w.settle()
		if landed = outcome.Replayed; landed {
			before = w.rows
		}
		require.Equal(s.T, before, found, "%v, replayed: %v", w.request, landed)
	}
	require.Equal(s.T, w.rows, stored())
	return landed
}

// TestServerSurvivesKills kills the server as often as FLIGHTD_TEST_KILLS says, and some more
// while it starts.
func TestServerSurvivesKills(t *testing.T) {
	t.Parallel()
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("FLIGHTD_TEST_KILLS"), "20"))
	require.NoError(t, err)
	dir, rng := t.TempDir(), mathrand.New(mathrand.NewPCG(1, 0))
	cmd, s := serve(t, dir)
	s.Must("a", Create("auto_optimize", true).With("partition_by", "p", "cluster_by", "v"))
	s.Must("b", Create("auto_optimize", true).With("cluster_by", []string{"id", "v"}))
	var writers []*writer
	for p := range int64(4) {
		writers = append(writers, &writer{p: p, rng: mathrand.New(mathrand.NewPCG(2, uint64(p)))})
	}

	landed, startup := 0, time.Duration(1)
	for round := range kills {
		loadUntilKilled(s, writers, rng, func() { kill(t, cmd) })
		if round%4 == 1 {
			cmd, _ = launch(t, dir)
			time.Sleep(time.Duration(rng.Int64N(int64(startup))))
			kill(t, cmd)
		}
		start := time.Now()
		cmd, s = serve(t, dir)
		startup = time.Since(start)
		for _, w := range writers {
			if w.recover(s) {
				landed++
			}
		}
	}
	t.Logf("%d kills, %d and %d versions, %d commits landed unacknowledged", kills, s.Describe("a").Version, s.Describe("b").Version, landed)

	var needed []string
	for _, name := range killedTables {
		s.Must(name, Action("alter_table", "properties", map[string]bool{"auto_optimize": false}))
		require.False(t, s.Vacuum(name).HeldBack)
		needed = append(needed, s.Files(name)...)
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		stored, _ := filepath.Glob(filepath.Join(dir, "tables", "*", "*.parquet"))
		for i := range stored {
			stored[i] = filepath.Base(stored[i])
		}
		assert.ElementsMatch(c, needed, stored)
	}, time.Minute, 10*time.Millisecond)
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
	out, err := command(t, "check", "--data", dir).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// loadUntilKilled runs the writers, OPTIMIZE and vacuum. Only the kill may fail any of them.
func loadUntilKilled(s Session, writers []*writer, rng *mathrand.Rand, kill func()) {
	chores := []func() error{func() (err error) {
		for _, name := range killedTables {
			err = cmp.Or(err, s.Try(name, Optimize().With("purge", true)), s.Try(name, Action("vacuum", "retain_seconds", 0)))
		}
		return err
	}}
	for _, w := range writers {
		chores = append(chores, func() error { return w.write(s.T.Context(), s) })
	}
	done, stopped := make(chan struct{}, 1000), make(chan error, len(chores))
	for _, chore := range chores {
		go func() {
			err := chore()
			for ; err == nil; err = chore() {
				select {
				case done <- struct{}{}:
				default:
				}
			}
			stopped <- err
		}()
	}
	for range 5 + rng.IntN(40) {
		select {
		case <-done:
		case err := <-stopped:
			require.NoError(s.T, err)
		}
	}
	time.Sleep(time.Duration(rng.IntN(3000)) * time.Microsecond)
	kill()
	for range chores {
		RequireCode(s.T, <-stopped, codes.Unavailable)
	}
	require.NoError(s.T, s.Client.Close())
}
