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
	"syscall"

	"flightd/internal/fault"
	"flightd/internal/maintain"
	"flightd/internal/rewrite"
	"flightd/internal/snapshot"
	"flightd/internal/store/remote"
)

type rewriteCommand struct {
	Store   string `env:"-" placeholder:"URL" help:"The server's store, if this machine knows it by another name."`
	Memory  size   `env:"-" default:"1GiB" placeholder:"SIZE" help:"Memory for this process (default: ${default}). Rows that do not fit go to TMPDIR."`
	Workers int    `env:"-" help:"Most cores to use (default: all)."`
}

func (c *rewriteCommand) Help() string {
	return "The caller relays JSON lines between this command and the server. It first sends the outcome of start_task. " +
		"It answers each {} with the outcome of task_file, and passes the last line, which has a report, to finish_task."
}

func (c *rewriteCommand) Run(ctx context.Context, out io.Writer) error {
	signal.Ignore(syscall.SIGPIPE) // If the caller dies, there are files to delete first.
	debug.SetMemoryLimit(int64(c.Memory))
	in, requests := json.NewDecoder(os.Stdin), json.NewEncoder(out)
	var started maintain.Started
	if err := in.Decode(&started); err != nil {
		return fmt.Errorf("standard input must start with the outcome of start_task: %w", err)
	}
	st, err := remote.Open(ctx, cmp.Or(c.Store, started.Store))
	if err != nil {
		return err
	}
	ctx, ids := relayedIDs(ctx, in)
	report, err := rewrite.RunTask(ctx, rewrite.Env{
		Store: st, Workers: c.Workers,
		MemoryBytes: int64(c.Memory) / 2, // The rest is room for garbage.
		NewFileID: func() (snapshot.FileID, error) {
			if err := requests.Encode(struct{}{}); err != nil {
				return 0, err
			}
			select {
			case id := <-ids:
				return id, nil
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		},
	}, started.Task)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return requests.Encode(map[string][]byte{"report": report})
}

// relayedIDs returns the ids that the caller sends, and a context that ends when the caller leaves.
func relayedIDs(ctx context.Context, in *json.Decoder) (context.Context, <-chan snapshot.FileID) {
	ctx, cancel := context.WithCancelCause(ctx)
	ids := make(chan snapshot.FileID)
	go func() {
		var err error
		defer func() { cancel(fmt.Errorf("the caller has left: %w", err)) }()
		defer fault.Recover(&err)
		var issued maintain.Issued
		for err = in.Decode(&issued); err == nil; err = in.Decode(&issued) {
			ids <- issued.File
		}
	}()
	return ctx, ids
}
