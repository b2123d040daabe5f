package db_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"flightd/internal/client"
	"flightd/internal/role"
	. "flightd/internal/servertest"
)

// tests/integration/test_failover.py sets these.
var (
	binary        = flag.String("binary", "", "the flightd whose processes fail over")
	failoverStore = flag.String("failover-store", "", "their empty store")
	failovers     = flag.Int("failovers", 10, "how often they fail over")
	failoverFlags = flag.String("failover-flags", "", "further flags for them")
)

// process is a `flightd serve` that may be started again.
type process struct {
	t       *testing.T
	dir     string
	cmd     *exec.Cmd
	ended   func()
	session atomic.Pointer[Session]
}

func (p *process) start(flags ...string) {
	flags = append(flags, "--data", p.dir, "--store", *failoverStore, "--listen", "127.0.0.1:0", "--memory", "256MiB", "--drain", "1s")
	p.cmd = exec.Command(*binary, append(append([]string{"serve"}, flags...), strings.Fields(*failoverFlags)...)...)
	p.cmd.Stderr = os.Stderr
	out, err := p.cmd.StdoutPipe()
	require.NoError(p.t, err)
	require.NoError(p.t, p.cmd.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(p.t, err, "the server did not start")
	_, address, _ := strings.Cut(strings.TrimSpace(line), "grpc://")
	running, ended := context.WithCancel(context.Background())
	// Once the process has ended, another program may get its port.
	c, err := client.Dial(address, grpc.WithContextDialer(func(_ context.Context, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(running, "tcp", address)
	}))
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = c.Close() })
	p.ended = ended
	p.session.Store(&Session{T: p.t, Client: c})
}

func startProcess(t *testing.T, flags ...string) *process {
	p := &process{t: t, dir: t.TempDir()}
	p.start(flags...)
	t.Cleanup(func() { _ = p.end(syscall.SIGKILL) })
	return p
}

func (p *process) end(signal syscall.Signal) error {
	defer p.ended()
	_ = p.cmd.Process.Signal(signal) // It may have ended.
	return p.cmd.Wait()
}

// toPrimary returns a sender that goes round some servers until the primary has answered.
func toPrimary(t *testing.T, servers ...*process) sender {
	ctx, at := metadata.AppendToOutgoingContext(t.Context(), "flightd-require", "primary"), 0
	return func(call func(context.Context, Session) error) error {
		for start := time.Now(); ; at = (at + 1) % len(servers) {
			err := call(ctx, *servers[at].session.Load())
			message := status.Convert(err).Message()
			switch code := status.Code(err); {
			case code == codes.NotFound && strings.Contains(message, "the transaction is not open"):
				return errLost
			case code == codes.Aborted && (strings.Contains(message, "the primary vacuumed") || strings.Contains(message, "was the primary since")):
			case code != codes.Unavailable || time.Since(start) > Patience:
				return err
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// ledger is a table to which one writer appends the ids 0, 1, 2 and so on, one in each commit.
type ledger struct{ acknowledged atomic.Int64 }

func (l *ledger) append(send sender) error {
	id := l.acknowledged.Load()
	err := send(func(ctx context.Context, s Session) error {
		_, err := s.Run(ctx, "ledger", Append(R(id, 0, 0)).With("request_id", fmt.Sprint("ledger ", id)))
		return err
	})
	if err == nil {
		l.acknowledged.Add(1)
	}
	return err
}

// check fails unless a server has each id once, up to the last that was acknowledged before the call. It runs
// some statements first.
func (l *ledger) check(ctx context.Context, s Session, first ...Statement) error {
	least := l.acknowledged.Load()
	for _, statement := range first {
		if err := s.Try("", statement); err != nil {
			return err
		}
	}
	rows, err := s.Scan(ctx, "ledger")
	for i, row := range rows {
		if err == nil && row.ID != int64(i) {
			return fmt.Errorf("the ledger has id %d in place %d", row.ID, i)
		}
	}
	if err == nil && int64(len(rows)) < least {
		return fmt.Errorf("the ledger has %d of %d acknowledged rows", len(rows), least)
	}
	return err
}

// awaitPrimary returns the index of the server that takes writes.
func awaitPrimary(t *testing.T, servers ...*process) (index int) {
	require.Eventually(t, func() bool {
		index = (index + 1) % len(servers)
		now := statusOf(*servers[index].session.Load())
		return now.Serving && now.Role == role.Primary
	}, Patience, 10*time.Millisecond)
	return index
}

func TestProcessesFailOverUnderLoad(t *testing.T) {
	if *binary == "" {
		t.Skip("tests/integration/test_failover.py runs this")
	}
	servers := []*process{startProcess(t), startProcess(t, "--standby"), startProcess(t, "--standby")}
	replica := startProcess(t, "--replica")
	atPrimary := toPrimary(t, servers...) // A pause of the machine may cause a failover at any time.
	for name, statements := range map[string][]Statement{
		"t":      filling("auto_optimize", true, "retain_seconds", 0),
		"ledger": {Create("auto_optimize", true, "retain_seconds", 5)},
	} {
		for i, statement := range statements {
			require.NoError(t, atPrimary(func(ctx context.Context, s Session) error {
				_, err := s.Run(ctx, name, statement.With("request_id", fmt.Sprint("fill ", name, i)))
				return err
			}))
		}
	}

	var h timeline
	var l ledger
	paced := func(chore func(sender) error) func() error {
		send := toPrimary(t, servers...)
		return func() error {
			time.Sleep(20 * time.Millisecond)
			return chore(send)
		}
	}
	chores := []func() error{
		paced(l.append),
		paced(func(send sender) error {
			return send(func(ctx context.Context, s Session) error { return l.check(ctx, s) })
		}),
		paced(func(sender) error { return unlessRefused(l.check(t.Context(), *replica.session.Load(), catchUp)) }),
	}
	for seed := range uint64(4) {
		rng := rand.New(rand.NewPCG(seed, 0))
		chores = append(chores, paced(func(send sender) error {
			return h.record(func() (act, error) { return randomAct(send, rng) })
		}))
	}
	stop := repeat(chores...)
	defer func() { _ = stop() }()

	rng := rand.New(rand.NewPCG(1, 0))
	for round := range *failovers {
		// Each primary commits some of the load, unless that has failed.
		for goal, start := l.acknowledged.Load()+2+rng.Int64N(8), time.Now(); l.acknowledged.Load() < goal; time.Sleep(5 * time.Millisecond) {
			if time.Since(start) > Patience/2 {
				t.Fatal("the load stands still:", stop())
			}
		}
		i := awaitPrimary(t, servers...)
		old, others := servers[i], slices.Delete(slices.Clone(servers), i, i+1)
		start := time.Now()
		awaitSuccessor := func(how string) {
			awaitPrimary(t, others...)
			t.Logf("failover %d, by %s: %v", round+1, how, time.Since(start).Round(time.Millisecond))
		}
		switch round % 4 {
		case 0:
			require.Error(t, old.end(syscall.SIGKILL))
			awaitSuccessor("SIGKILL")
			old.start() // As an operator would, with no --standby.
		case 1:
			require.NoError(t, old.cmd.Process.Signal(syscall.SIGSTOP))
			awaitSuccessor("SIGSTOP")
			requireNoStaleRead(t, old, toPrimary(t, others...), int64(round))
		case 2:
			require.NoError(t, os.Rename(old.dir, old.dir+".lost")) // In one step, as the server is still writing.
			require.NoError(t, os.RemoveAll(old.dir+".lost"))
			awaitSuccessor("the loss of the data folder")
			_ = old.end(0) // It stops by itself.
			require.NoError(t, os.RemoveAll(old.dir))
			old.start("--standby")
		case 3:
			require.NoError(t, old.end(syscall.SIGTERM))
			awaitSuccessor("SIGTERM")
			old.start("--standby")
		}
	}
	require.NoError(t, stop())

	last := *servers[awaitPrimary(t, servers...)].session.Load()
	rowsOf := func(name string) (rows []Row) {
		require.NoError(t, atPrimary(func(ctx context.Context, s Session) (err error) {
			rows, err = s.Scan(ctx, name)
			return err
		}))
		return rows
	}
	require.Len(t, rowsOf("ledger"), int(l.acknowledged.Load()))
	h.requireLinearizable(t, rowsOf("t"))
	t.Logf("%d acts and %d appends, up to epoch %d", len(h.operations), l.acknowledged.Load(), statusOf(last).Epoch)
	for _, p := range append(servers, replica) {
		// Its own context asks for no primary, so only a refusal while the roles change is repeated.
		require.NoError(t, toPrimary(t, p)(func(_ context.Context, s Session) error { return l.check(t.Context(), s, catchUp) }))
	}
	for _, p := range append(servers, replica) {
		require.NoError(t, p.end(syscall.SIGTERM))
	}
	report, err := exec.Command(*binary, "check", "--data", replica.dir, "--store", *failoverStore).CombinedOutput()
	require.NoError(t, err, "%s", report)
}

// requireNoStaleRead commits at a new primary, and sends the frozen one a read that it finds when it thaws.
func requireNoStaleRead(t *testing.T, frozen *process, send sender, id int64) {
	require.NoError(t, send(func(ctx context.Context, s Session) error {
		_, err := s.Run(ctx, "thaws", Append(R(id, 0, 0)).With("request_id", fmt.Sprint("thaw ", id)))
		return err
	}))
	time.AfterFunc(50*time.Millisecond, func() { _ = frozen.cmd.Process.Signal(syscall.SIGCONT) })
	rows, err := frozen.session.Load().Scan(t.Context(), "thaws")
	if require.NoError(t, unlessRefused(err)); err == nil {
		require.Contains(t, rows, R(id, 0, 0))
	}
}

// unlessRefused drops the errors with which a follower may refuse a read on a busy machine.
func unlessRefused(err error) error {
	if code := status.Code(err); code == codes.Unavailable || code == codes.Aborted {
		return nil
	}
	return err
}
