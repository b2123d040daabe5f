package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"flightd/internal/cli/demo"
)

type demoCommand struct {
	Rows int `default:"4000000" help:"How many orders to generate."`
}

func (c *demoCommand) Help() string {
	return "It runs a server of its own in a temporary folder, and leaves nothing behind."
}

func (c *demoCommand) Run(ctx context.Context, out io.Writer) (err error) {
	if c.Rows < demo.Files {
		return fmt.Errorf("--rows must be at least %d", demo.Files)
	}
	dir, err := os.MkdirTemp("", "flightd-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan error, 1)
	server := serveCommand{dataFlags: dataFlags{Data: dir}, Listen: []string{"127.0.0.1:0"}}
	err = server.serve(ctx, func(listeners []net.Listener) {
		go func() {
			defer stop()
			done <- demo.Run(ctx, listeners[0].Addr().String(), c.Rows, out)
		}()
	})
	if err != nil {
		return err
	}
	return <-done
}
