package main

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync"
	"syscall"
	"time"

	"flightd/internal/budget"
	"flightd/internal/cli"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/input"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/task"
	"flightd/internal/vec"
)

const (
	// probeTime bounds the wait for a store that this machine may have no way to.
	probeTime = 10 * time.Second
	// minWriteBytes is the least memory that leaves room for rows.
	minWriteBytes = 128 << 20
)

type writeCommand struct {
	Rows string `arg:"" help:"A pipe or a file with the rows, as an Arrow stream."`
	taskFlags
}

func (c *writeCommand) Help() string {
	return "The caller relays JSON lines between this command and the server. It first sends the outcome of start_write. " +
		`It answers {"probe": true} with the outcome of probe_store, each {} with that of task_file, and the line that has a ` +
		"report with that of finish_task. Without that last answer, the command deletes its files. " +
		`A line {"error", "code"} is the refusal that an upload of the rows would get.`
}

func (c *writeCommand) Run(ctx context.Context, out io.Writer) error {
	if c.Memory < minWriteBytes {
		return cli.Usage("--memory must be at least 128MiB")
	} else if c.Workers > 0 {
		runtime.GOMAXPROCS(c.Workers)
	}
	ctx, r, err := c.start(ctx, out)
	if err != nil {
		return err
	}
	w := &writeTask{relay: r}
	if err = w.run(ctx, c); err == nil {
		return nil
	}
	// The transaction may have ended before these files were written, and then nobody else deletes them.
	_ = (&store.Deleter{Store: r.store}).Delete(context.WithoutCancel(ctx), w.paths)
	if errors.Is(err, syscall.ENOSPC) {
		err = fault.Exhausted("%w", err)
	}
	for _, kind := range []error{fault.ErrExhausted, fault.ErrInvalid, fault.ErrUnavailable} {
		if errors.Is(err, kind) {
			return errors.Join(err, r.requests.Encode(map[string]string{"error": err.Error(), "code": kind.Error()}))
		}
	}
	return err
}

type writeTask struct {
	*relay
	ingest.Task

	// paths lists the files that it may have written.
	pathsMu sync.Mutex
	paths   []string
}

func (w *writeTask) run(ctx context.Context, c *writeCommand) error {
	if err := task.Decode("task", w.task, &w.Task); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	if err := w.Probe.Answer(limited, w.store); err != nil {
		return err
	}
	w.paths = []string{w.Probe.FromExecutor}
	if _, err := w.ask(ctx, map[string]any{"probe": true}); err != nil {
		return err
	}
	rows, err := input.Open(ctx, []string{c.Rows}, nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	env := ingest.Env{Store: w.store, Memory: budget.New(int64(c.Memory)), NewFile: w.newFile}
	report, err := w.Run(ctx, env, vec.Stream{Schema: rows.Schema, Each: rows.Each})
	if err == nil {
		_, err = w.ask(ctx, map[string]any{"report": report})
	}
	return err
}

func (w *writeTask) newFile(ctx context.Context, table snapshot.TableID) (snapshot.FileID, error) {
	id, err := w.relay.newFile(ctx)
	if err == nil {
		w.pathsMu.Lock()
		defer w.pathsMu.Unlock()
		w.paths = append(w.paths, table.Path(id))
	}
	return id, err
}
