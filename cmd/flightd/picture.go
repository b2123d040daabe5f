package main

import (
	"context"
	"io"

	"flightd/internal/cli"
	"flightd/internal/client"
	"flightd/internal/output"
)

type pictureCommand struct {
	Table   string   `arg:"" help:"The table."`
	Columns []string `short:"c" placeholder:"COLUMN" help:"One or two columns (default: the first two clustering keys)."`
	filterFlags
	Output string `short:"o" placeholder:"FILE" help:"The file to write (default: standard output)."`
	serverFlags
}

func (c *pictureCommand) Help() string {
	return "Each file is a box. With --where, those that a scan would read stand out.\n\n" + examples(
		"flightd picture sales --output layout.svg",
		`flightd picture sales --columns amount --where "amount > 100" > amount.svg`,
	)
}

func (c *pictureCommand) Run(ctx context.Context, out io.Writer) error {
	if c.Output == "" && cli.Width(out) > 0 {
		return cli.Usage("a terminal cannot show SVG; give --output layout.svg, and open that in a browser")
	}
	var picture struct{ SVG string }
	if err := c.do(ctx, "layout_picture", c.request(c.Table, client.Object{"columns": c.Columns}), &picture); err != nil {
		return err
	}
	write := func(out io.Writer) error {
		_, err := io.WriteString(out, picture.SVG)
		return err
	}
	if c.Output == "" || c.Output == "-" {
		return write(out)
	}
	return output.ToFile(c.Output, write)
}
