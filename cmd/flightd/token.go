package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"flightd/internal/auth"
	"flightd/internal/role"
)

type tokenCommand struct {
	Data   string             `default:"flightd-data" placeholder:"DIR" help:"The server's data folder (default: ${default})."`
	Create createTokenCommand `cmd:"" help:"Make a token and print it. From then on, every call needs one."`
	List   listTokensCommand  `cmd:"" help:"List the tokens and their rights."`
	Revoke revokeTokenCommand `cmd:"" help:"Revoke a token by its id, or all that have a name."`
}

func (c *tokenCommand) Help() string {
	return "Run it on the server's machine, as the server's user. A running server follows at once.\n\n" +
		examples("flightd token create etl --data ./tables --write 'sales_*' --read '*'", "flightd token revoke etl --data ./tables")
}

// existing refuses a mistyped folder, which would seem to have no tokens.
func (c *tokenCommand) existing() (*auth.Keyring, error) {
	if _, err := os.Stat(c.Data); err != nil {
		return nil, fmt.Errorf("--data must be the server's data folder: %w", err)
	}
	return auth.NewKeyring(c.Data), nil
}

type createTokenCommand struct {
	Name    string   `arg:"" help:"Who will use it, as logs will say. Tokens may share a name."`
	Read    []string `placeholder:"PATTERN" help:"Tables to scan and describe. * stands for any text."`
	Write   []string `placeholder:"PATTERN" help:"Tables to read, create and change the rows of."`
	Admin   []string `placeholder:"PATTERN" help:"Tables to write, alter, drop, restore, optimize and vacuum."`
	Monitor bool     `help:"May read the metrics."`
}

func (c *createTokenCommand) Run(ctx context.Context, parent *tokenCommand, out io.Writer) error {
	_, absent := parent.existing()
	secret, err := auth.NewKeyring(parent.Data).Create(ctx, c.Name, auth.Grants{Read: c.Read, Write: c.Write, Admin: c.Admin, Monitor: c.Monitor})
	if err != nil {
		return err
	}
	if absent != nil {
		fmt.Fprintf(os.Stderr, "The folder %s is new. If you meant a server that is running, give its --data.\n", parent.Data)
	}
	if role.Follows(parent.Data) {
		fmt.Fprintf(os.Stderr, "%s is the data folder of a standby or a replica, so the primary does not know this token. Make it there.\n", parent.Data)
	}
	fmt.Fprintln(os.Stderr, "Keep this token now: only its hash is stored.")
	_, err = fmt.Fprintln(out, secret)
	return err
}

type listTokensCommand struct {
	JSON bool `help:"Print the list as JSON."`
}

func (c *listTokensCommand) Run(ctx context.Context, parent *tokenCommand, out io.Writer) error {
	keyring, err := parent.existing()
	if err != nil {
		return err
	}
	tokens, damage := keyring.List(ctx)
	switch {
	case c.JSON:
		err = json.NewEncoder(out).Encode(tokens)
	case !keyring.Required():
		_, err = fmt.Fprintln(out, "No token was ever made, so calls need none.")
	case len(tokens) == 0:
		_, err = fmt.Fprintln(out, "No token is left, so every call is refused.")
	default:
		w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		patterns := func(list []string) string { return cmp.Or(strings.Join(list, ","), "-") }
		fmt.Fprintln(w, "ID\tNAME\tCREATED\tREAD\tWRITE\tADMIN\tMONITOR")
		for _, t := range tokens {
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%t\n", t.ID, t.Name, t.Created.Format(time.RFC3339),
				patterns(t.Read), patterns(t.Write), patterns(t.Admin), t.MayMonitor())
		}
		err = w.Flush()
	}
	return errors.Join(damage, err)
}

type revokeTokenCommand struct {
	Token string `arg:"" name:"name-or-id" help:"As list shows it."`
}

func (c *revokeTokenCommand) Run(ctx context.Context, parent *tokenCommand, out io.Writer) error {
	keyring, err := parent.existing()
	if err != nil {
		return err
	}
	revoked, err := keyring.Revoke(ctx, c.Token)
	for _, t := range revoked {
		fmt.Fprintf(out, "revoked %s (%s)\n", t.ID, t.Name)
	}
	if err == nil && role.Follows(parent.Data) {
		return fmt.Errorf("%s is the data folder of a standby or a replica, so the other servers still admit the token: revoke it on the primary too", parent.Data)
	}
	return err
}
