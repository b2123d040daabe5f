package main

import (
	"cmp"
	"context"
	"io"

	"flightd/internal/rewrite"
	"flightd/internal/snapshot"
)

type rewriteCommand struct{ taskFlags }

func (c *rewriteCommand) Help() string {
	return "The caller relays JSON lines between this command and the server. It first sends the outcome of start_task. " +
		"It answers each {} with the outcome of task_file, and passes the last line, which has a report, to finish_task. " +
		"Rows that do not fit in memory go to TMPDIR."
}

func (c *rewriteCommand) Run(ctx context.Context, out io.Writer) error {
	ctx, r, err := c.start(ctx, out)
	if err != nil {
		return err
	}
	report, err := rewrite.RunTask(ctx, rewrite.Env{
		Store: r.store, Workers: c.Workers,
		MemoryBytes: int64(c.Memory) / 2, // The rest is room for garbage.
		NewFileID:   func() (snapshot.FileID, error) { return r.newFile(ctx) },
	}, r.task)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return r.requests.Encode(map[string][]byte{"report": report})
}
