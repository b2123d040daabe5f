package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/store/remote"
	"flightd/internal/txn"
)

// taskFlags are those of the commands that Spark's executors run.
type taskFlags struct {
	Store   string `env:"-" placeholder:"URL" help:"The server's store, if this machine knows it by another name."`
	Memory  size   `env:"-" default:"1GiB" placeholder:"SIZE" help:"Memory for this process (default: ${default})."`
	Workers int    `env:"-" help:"Most cores to use (default: all)."`
}

// relay is a task's only link to the server: JSON lines to and from its caller, who holds the token.
type relay struct {
	task  []byte
	store store.Store

	// mu keeps each request with its reply.
	mu       sync.Mutex
	requests *json.Encoder
	replies  chan txn.Issued
}

// start reads the task and opens its store. The context that it returns ends when the caller leaves.
func (f taskFlags) start(ctx context.Context, out io.Writer) (context.Context, *relay, error) {
	signal.Ignore(syscall.SIGPIPE) // If the caller dies, there are files to delete first.
	debug.SetMemoryLimit(int64(f.Memory))
	in := json.NewDecoder(os.Stdin)
	var started txn.Started
	if err := in.Decode(&started); err != nil {
		return nil, nil, fmt.Errorf("standard input must start with the outcome of start_task or start_write: %w", err)
	}
	st, err := remote.Open(ctx, cmp.Or(f.Store, started.Store))
	if err != nil {
		return nil, nil, err
	}
	r := &relay{task: started.Task, store: st, requests: json.NewEncoder(out), replies: make(chan txn.Issued)}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		var err error
		defer func() { cancel(fmt.Errorf("the caller has left: %w", err)) }()
		defer fault.Recover(&err)
		var reply txn.Issued
		for err = in.Decode(&reply); err == nil; err = in.Decode(&reply) {
			r.replies <- reply
		}
	}()
	return ctx, r, nil
}

// ask sends a line and waits for the reply. Only that to an empty request has a file's id.
func (r *relay) ask(ctx context.Context, request map[string]any) (snapshot.FileID, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.requests.Encode(request); err != nil {
		return 0, err
	}
	select {
	case reply := <-r.replies:
		return reply.File, nil
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
}

func (r *relay) newFile(ctx context.Context) (snapshot.FileID, error) {
	return r.ask(ctx, map[string]any{})
}
