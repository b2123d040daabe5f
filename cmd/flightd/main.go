// Command flightd is a table store that speaks Arrow Flight.
package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"flightd/internal/cli"
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run the server."`
	Token   tokenCommand   `cmd:"" help:"Make, list and revoke the tokens of a server."`
	Demo    demoCommand    `cmd:"" help:"Load, scan, OPTIMIZE and scan again, with no set-up."`
	Check   checkCommand   `cmd:"" help:"Verify the manifest and every data file of a stopped server."`
	Rewrite rewriteCommand `cmd:"" help:"Run one task of an OPTIMIZE against the store, as Spark's executors do."`
	Write   writeCommand   `cmd:"" help:"Write one task's rows straight to the store, as Spark's executors do."`

	Put      putCommand      `cmd:"" help:"Load Parquet or Arrow into a table, as one commit."`
	Get      getCommand      `cmd:"" help:"Show a table's rows, or save them as Parquet, Arrow or JSON lines."`
	Changes  changesCommand  `cmd:"" help:"Show the rows that changed after a version, or follow them as they are committed."`
	SQL      sqlCommand      `cmd:"" help:"Run SQL, or open a shell."`
	Tables   tablesCommand   `cmd:"" help:"List the tables."`
	Describe describeCommand `cmd:"" help:"Show a table's columns, or its size, keys and properties."`
	History  historyCommand  `cmd:"" help:"List a table's commits, newest first."`
	Vacuum   vacuumCommand   `cmd:"" help:"Forget a table's old versions, and delete the files that only they held."`
	Optimize optimizeCommand `cmd:"" help:"Cluster a table's new rows and merge its small files."`
	Quality  qualityCommand  `cmd:"" help:"Report how well a table is clustered."`
	Picture  pictureCommand  `cmd:"" help:"Draw a table's files as SVG."`

	Backup        backupCommand        `cmd:"" help:"Add a backup of a running server to a folder."`
	Backups       backupsCommand       `cmd:"" help:"List or prune the backups in a folder."`
	RestoreBackup restoreBackupCommand `cmd:"" help:"Make a new data folder from a backup."`

	Version    versionCommand    `cmd:"" help:"Print the version."`
	Completion completionCommand `cmd:"" help:"Print the script that makes Tab work in bash, zsh or fish."`
	Complete   completeCommand   `cmd:"" hidden:"" passthrough:""`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal kills at once.
	context.AfterFunc(ctx, stop)
	parser := kong.Must(new(commands),
		kong.Name("flightd"),
		kong.Description("A table store that speaks Arrow Flight, clusters its rows and skips what a scan does not need."),
		kong.PostBuild(nameVariables),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.BindTo(os.Stdout, (*io.Writer)(nil)),
	)
	args := os.Args[1:]
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = append(args[1:], "--help")
	case args[0] == "--version": // As a flag of all commands, it would clash with get's.
		args[0] = "version"
	}
	command, err := parser.Parse(args)
	if wrong, ok := errors.AsType[*kong.ParseError](err); ok {
		name := cmp.Or(wrong.Context.Selected(), parser.Model.Node).FullPath()
		err = cli.Failure{Code: cli.ExitUsage, Message: err.Error(), Advice: "See " + name + " --help."}
	} else if err == nil {
		err = command.Run()
	}
	// An error after a signal is most likely caused by it. Not so for serve, which always ends by a signal.
	serving := command != nil && command.Command() == "serve"
	if err != nil && ctx.Err() != nil && !serving && !errors.As(err, new(cli.Failure)) {
		err = cli.ErrInterrupted
	}
	if err != nil {
		os.Exit(cli.Report(os.Stderr, err))
	}
}

// nameVariables gives each flag a variable. That of serve's --data is FLIGHTD_DATA, but that of
// put's --mode is FLIGHTD_PUT_MODE: a filter or a mode set for one command must not reach another.
// The tag env:"-" keeps a flag apart from serve's of the same name.
func nameVariables(k *kong.Kong) error {
	commands := k.Model.Children
	serve := commands[slices.IndexFunc(commands, func(command *kong.Node) bool { return command.Name == "serve" })]
	underscores := strings.NewReplacer("-", "_", " ", "_")
	return kong.Visit(k.Model.Node, func(node kong.Visitable, next kong.Next) error {
		command, ok := node.(*kong.Node)
		if !ok || command == k.Model.Node {
			return next(nil)
		}
		for _, flag := range command.Flags {
			name, apart := flag.Name, slices.Equal(flag.Envs, []string{"-"})
			if apart || !slices.ContainsFunc(serve.Flags, func(own *kong.Flag) bool { return own.Name == flag.Name }) {
				name = command.Path() + " " + name
			}
			if apart || len(flag.Envs) == 0 {
				flag.Envs = []string{"FLIGHTD_" + strings.ToUpper(underscores.Replace(name))}
				flag.Tag.Envs = flag.Envs
			}
		}
		return next(nil)
	})
}

// examples ends a command's help.
func examples(lines ...string) string { return "Examples:\n\n\t" + strings.Join(lines, "\n\t") }
