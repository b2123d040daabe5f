// Package cli is how the subcommands of flightd talk to their user: errors with advice and exit codes,
// the terminal, and the cells of their tables.
package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flightd/internal/client"
	"flightd/internal/output"
)

// The exit codes.
const (
	ExitFailed      = 1
	ExitUsage       = 2
	ExitConflict    = 3
	ExitUnreachable = 4
	ExitInterrupted = 130
)

// Failure is an error that is worded for the user, with its exit code.
type Failure struct {
	Code    int
	Message string
	// Advice, if any, is a line of its own.
	Advice string
}

func (f Failure) Error() string { return f.Message }

// Usage returns the error for a command line that is wrong.
func Usage(message string) error { return Failure{Code: ExitUsage, Message: message} }

// ErrInterrupted ends a command that got a signal.
var ErrInterrupted = Failure{Code: ExitInterrupted, Message: "interrupted"}

// Report prints an error and returns its exit code. A message may quote data, so control characters are escaped.
func Report(out io.Writer, err error) int {
	f := Failure{Code: ExitFailed}
	errors.As(err, &f)
	for line := range strings.Lines("flightd: " + err.Error() + "\n" + f.Advice) {
		fmt.Fprintln(out, output.Inert(strings.TrimSuffix(line, "\n")))
	}
	return f.Code
}

// flagNames puts flags in place of the protocol's keys, where a message tells what to do.
var flagNames = strings.NewReplacer(
	`set "add_columns"`, "give --add-columns",
	`name them in "columns"`, "name them with --columns",
	`go on with "changes_after":`, "go on with --after",
)

// Explain rewords the error of a call to the server at a URL, and leaves any other error alone.
func Explain(server string, err error) error {
	var call interface{ GRPCStatus() *status.Status }
	if !errors.As(err, &call) {
		return err
	}
	message := flagNames.Replace(call.GRPCStatus().Message())
	switch call.GRPCStatus().Code() {
	case codes.Canceled:
		return ErrInterrupted
	case codes.Aborted:
		return Failure{Code: ExitConflict, Message: message}
	case codes.Unauthenticated:
		return Failure{ExitFailed, message, "Give a token that the server knows, with FLIGHTD_TOKEN or --token."}
	case codes.Unavailable:
		f := unreachable(server, message)
		if errors.As(err, new(client.OutcomeUnknown)) {
			f.Advice = "The outcome is unknown: a change may have been committed. See the table's history before you repeat it."
		} else if strings.HasPrefix(message, "not primary: ") && !strings.Contains(server, ",") {
			f.Advice = "Nothing was written. To have the primary found, give --server the addresses of all servers, with commas between them."
		}
		return f
	}
	return Failure{Code: ExitFailed, Message: message}
}

// unreachable finds the cause in the text of a connection error, since gRPC keeps nothing else of it.
func unreachable(server, message string) Failure {
	_, certificate, untrusted := strings.Cut(strings.TrimSuffix(message, `"`), "x509: ")
	says := func(words string) bool { return strings.Contains(message, words) }
	var advice string
	switch {
	case says("connection refused") || says("connect: no such file"):
		message, advice = "no server is running at "+server, `Start one with "flightd serve", or give its address with --server.`
	case says("produced zero addresses") || says("lookup "):
		message = "cannot find the host of " + server
	case untrusted:
		message, advice = "cannot trust "+server+": "+certificate, "Give the certificate of its authority with --tls-ca."
	case says("authentication handshake failed"):
		message, advice = server+" does not answer in TLS", "If it has none, write grpc:// in its address."
	case says("server preface"):
		message, advice = server+" does not answer as a Flight server", "If it has TLS, write grpc+tls:// in its address."
	case says("while dialing"):
		message = "cannot reach " + server + strings.TrimSuffix(message[strings.LastIndex(message, ":"):], `"`)
	case says("error reading from server") || says("transport") || says("connection error") || says("closing"):
		message = "the connection to " + server + " broke"
	}
	return Failure{ExitUnreachable, message, advice}
}
