package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"flightd/flightsvc"
	"flightd/internal/auth"
	"flightd/internal/budget"
	"flightd/internal/db"
	"flightd/internal/metrics"
	"flightd/internal/space"
	"flightd/internal/store"
	"flightd/internal/store/remote"
	"flightd/manifest"
)

// dataFlags says where the tables are.
type dataFlags struct {
	Data  string `default:"flightd-data" placeholder:"DIR" help:"Folder of the manifest, and of the data files unless --store is given (default: ${default})."`
	Store string `placeholder:"URL" help:"Where the data files and the commit log are: s3://bucket/prefix, or another folder. The usual AWS_* settings apply."`
}

func (f dataFlags) manifestOptions() manifest.Options {
	return manifest.Options{Reserve: space.Reserve(filepath.Join(f.Data, "reserve"))}
}

// openStore returns nil for the data folder itself.
func (f dataFlags) openStore(ctx context.Context) (store.Store, error) {
	if f.Store == "" {
		return nil, nil
	}
	return remote.Open(ctx, f.Store)
}

type serveCommand struct {
	dataFlags
	Listen []string      `default:"127.0.0.1:8815" placeholder:"ADDRESS" help:"HOST:PORT, or grpc+unix:///PATH for a socket that only this user can reach. Repeat it for both. Port 0 picks a free one. Any host but loopback needs TLS and tokens (default: ${default})."`
	Memory *size         `placeholder:"SIZE" help:"Memory for the whole process, such as 256MiB (default: a quarter of the machine's or container's)."`
	Cache  *size         `placeholder:"SIZE" help:"Most memory for decoded data; 0 turns the cache off (default: what other work leaves free)."`
	Drain  time.Duration `default:"30s" help:"How long calls may go on after SIGTERM."`

	TransactionIdle time.Duration `default:"10m" help:"How long a transaction may go unused before it is rolled back."`
	Queue           time.Duration `default:"1m" help:"How long a call may wait for memory before it is refused."`
	Stall           time.Duration `default:"10m" help:"How long a client may neither send nor read before its call is ended."`

	roleFlags
	securityFlags
	monitorFlags
}

// size is a number of bytes, such as 256MiB.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 256MiB or 4GB", text)
	}
	*s = size(bytes)
	return nil
}

func (c *serveCommand) Help() string {
	return "Example:\n\n\tflightd serve --data ./tables --memory 2GiB"
}

func (c *serveCommand) Run(ctx context.Context, out io.Writer) error {
	syscall.Umask(0o077) // This covers the files whose modes flightd does not choose, such as Badger's, and sockets.
	slog.SetDefault(c.logger(os.Stderr))
	defer context.AfterFunc(ctx, func() { slog.Info("draining", "seconds", c.Drain.Seconds()) })()
	return c.serve(ctx, func(listeners []net.Listener) {
		var greeting []byte // It is one write, since a program may close the pipe after the first line.
		for _, listener := range listeners {
			url := c.url(listener.Addr())
			slog.Info("serving", "url", url, "data", c.Data, "tokens", auth.NewKeyring(c.Data).Required())
			greeting = fmt.Appendf(greeting, "flightd is serving %s at %s\n", c.Data, url)
		}
		fmt.Fprintf(out, "%s", greeting)
	})
}

// serve calls ready once clients can connect, and returns when ctx has ended and calls have drained.
func (c *serveCommand) serve(ctx context.Context, ready func([]net.Listener)) error {
	memory, err := c.memoryBytes()
	if err != nil {
		return err
	}
	// The collector's limit leaves out the binary and Badger's mapped files.
	const unmanagedBytes = 56 << 20
	debug.SetMemoryLimit(memory - unmanagedBytes)
	// Collections are cheap, as the heap is mostly buffers, and page faults on new memory are
	// costly. So the collector runs early. The unused allocation takes no real memory, and keeps a
	// small heap from being collected all the time.
	debug.SetGCPercent(33)
	defer runtime.KeepAlive(make([]byte, min(memory/16, 256<<20)))
	options := db.Options{
		Dir: c.Data, MemoryBytes: memory, CacheBytes: memory, Manifest: c.manifestOptions(),
		TransactionIdle: c.TransactionIdle, AdmissionTimeout: c.Queue, SlowScan: c.SlowScan,
	}
	if c.Cache != nil {
		options.CacheBytes = int64(*c.Cache)
	}

	serving, err := c.options(c.Data)
	if err != nil {
		return err
	}
	serving.Drain, serving.Stall = c.Drain, c.Stall
	addresses, err := c.addresses()
	if err != nil {
		return err
	}
	checkExposure := sync.OnceValue(func() error { return c.checkExposure(serving, addresses) })
	// The store's log may bring the tokens that the data folder lacks. Then the check waits for that.
	if mayGetTokens := c.Store != "" && (serving.TLS != nil || c.Insecure); !mayGetTokens && checkExposure() != nil {
		return checkExposure()
	}
	listeners, err := addresses.listen()
	for _, listener := range listeners {
		defer listener.Close()
	}
	if err != nil {
		return err
	}
	if err := c.configureRole(&options, listeners[0].Addr()); err != nil {
		return err
	}
	var monitoring net.Listener
	if addresses.scrapes != nil {
		if monitoring, err = net.Listen("tcp", addresses.scrapes.String()); err != nil {
			return err
		}
		defer monitoring.Close()
	}
	if options.Store, err = c.openStore(ctx); err != nil {
		return err
	}
	db, err := db.Open(ctx, options)
	if err != nil {
		return err
	} else if err := checkExposure(); err != nil {
		return errors.Join(err, db.Close())
	}
	if monitoring != nil {
		slog.Info("serving metrics", "url", c.scheme("http://", "https://")+monitoring.Addr().String()+"/metrics", "pprof", c.Pprof)
		defer db.Txns.Metrics.Serve(monitoring, metrics.ServeOptions{Tokens: serving.Tokens, TLS: serving.TLS, Pprof: c.Pprof})()
	}
	ready(listeners)
	return errors.Join(flightsvc.Serve(ctx, listeners, db, serving), db.Close())
}

func (c *serveCommand) memoryBytes() (int64, error) {
	if c.Memory != nil {
		if *c.Memory < budget.MinBytes {
			return 0, fmt.Errorf("--memory must be at least %s", humanize.IBytes(budget.MinBytes))
		}
		return int64(*c.Memory), nil
	}
	available, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		return 0, fmt.Errorf("find the machine's memory (or give --memory): %w", err)
	}
	return max(int64(available/4), budget.MinBytes), nil
}
