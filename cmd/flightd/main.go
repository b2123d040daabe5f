// Command flightd is a table store that speaks Arrow Flight.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run the server."`
	Demo    demoCommand    `cmd:"" help:"Load, scan, OPTIMIZE and scan again, with no set-up."`
	Check   checkCommand   `cmd:"" help:"Verify the manifest and every data file of a stopped server."`
	Rewrite rewriteCommand `cmd:"" help:"Run one task of an OPTIMIZE against the store, as Spark's executors do."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal kills at once.
	context.AfterFunc(ctx, stop)
	command := kong.Parse(new(commands),
		kong.Name("flightd"),
		kong.Description("A table store that speaks Arrow Flight, clusters its rows and skips what a scan does not need."),
		kong.DefaultEnvars("FLIGHTD"),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.BindTo(os.Stdout, (*io.Writer)(nil)),
		kong.UsageOnError(),
	)
	command.FatalIfErrorf(command.Run())
}
