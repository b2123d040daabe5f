package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"flightd/internal/backup"
	"flightd/internal/cli"
	"flightd/internal/client"
	"flightd/internal/db"
	"flightd/internal/output"
)

type backupCommand struct {
	Folder string `arg:"" help:"Folder of this server's backups. It is made if need be."`
	Keep   *int   `placeholder:"N" help:"After a good backup, delete all but the latest N."`
	Full   bool   `help:"Copy again the data files that the folder has."`
	serverFlags
}

func (c *backupCommand) Help() string {
	return "It needs admin on '*', and copies only the data files that the folder lacks.\n\n" +
		examples("flightd backup ./backups --keep 7")
}

func (c *backupCommand) Validate() error { return validateKeep(c.Keep) }

func validateKeep(keep *int) error {
	if keep != nil && *keep < 1 {
		return errors.New("--keep must be at least 1")
	}
	return nil
}

func (c *backupCommand) Run(ctx context.Context, out io.Writer) error {
	folder, err := backup.Create(c.Folder)
	if err != nil {
		return err
	}
	defer folder.Close()
	var taken backup.Taken
	if err := c.with(func(flightd *client.Client) (err error) {
		taken, err = folder.Take(ctx, flightd, backup.TakeOptions{Full: c.Full})
		return err
	}); err != nil {
		return err
	}
	fmt.Fprintf(out, "backup %d holds %d tables in %d files (%s); copied %d files (%s)\n", taken.ID, len(taken.Versions),
		len(taken.Files), cli.Bytes(taken.Bytes()), taken.FilesCopied, cli.Bytes(taken.BytesCopied))
	if c.Keep == nil {
		return nil
	}
	return prune(ctx, out, folder, *c.Keep)
}

func prune(ctx context.Context, out io.Writer, folder *backup.Folder, keep int) error {
	pruned, err := folder.Prune(ctx, keep)
	if err == nil {
		_, err = fmt.Fprintf(out, "pruned %d backups and %d files (%s)\n", pruned.Backups, pruned.Files, cli.Bytes(pruned.Bytes))
	}
	return err
}

type backupsCommand struct {
	Folder string `arg:"" type:"existingdir" help:"Folder that flightd backup made."`
	Keep   *int   `placeholder:"N" help:"First delete all but the latest N."`
}

func (c *backupsCommand) Help() string {
	return examples("flightd backups ./backups", "flightd backups ./backups --keep 3")
}

func (c *backupsCommand) Validate() error { return validateKeep(c.Keep) }

func (c *backupsCommand) Run(ctx context.Context, out io.Writer) error {
	open := backup.Open
	if c.Keep != nil {
		open = backup.Create
	}
	folder, err := open(c.Folder)
	if err != nil {
		return err
	}
	defer folder.Close()
	if c.Keep != nil {
		if err := prune(ctx, out, folder, *c.Keep); err != nil {
			return err
		}
	}
	ids, err := folder.IDs()
	list := output.NewTable(out, 0, cli.Number("backup"), output.Column{Name: "time"}, cli.Number("tables"), cli.Number("files"), cli.Number("size"))
	for _, id := range ids {
		b, failure := folder.Read(id)
		if failure == nil {
			failure = list.Add(strconv.Itoa(id), b.Time.Format(time.RFC3339), strconv.Itoa(len(b.Versions)),
				humanize.Comma(int64(len(b.Files))), cli.Bytes(b.Bytes()))
		}
		err = errors.Join(err, failure)
	}
	return errors.Join(err, list.Flush())
}

type restoreBackupCommand struct {
	Folder string `arg:"" help:"Folder that flightd backup made."`
	dataFlags
	Backup int `placeholder:"N" help:"Number of the backup (default: the latest)."`
}

func (c *restoreBackupCommand) Help() string {
	return "--data must be new or empty, and so must --store.\n\n" + examples("flightd restore-backup ./backups --data ./restored")
}

func (c *restoreBackupCommand) Run(ctx context.Context, out io.Writer) error {
	folder, err := backup.Open(c.Folder)
	if err != nil {
		return err
	}
	defer folder.Close()
	b, err := folder.Read(c.Backup)
	if err != nil {
		return err
	}
	files, err := c.openStore(ctx)
	if err != nil {
		return err
	}
	if err := folder.Restore(ctx, b, db.Options{Dir: c.Data, Store: files}); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "restored backup %d of %s to %s: %d tables in %d files\n",
		b.ID, b.Time.Format(time.RFC3339), c.Data, len(b.Versions), len(b.Files))
	return err
}
