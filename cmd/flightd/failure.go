package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/alecthomas/kong"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flightd/internal/output"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitConflict    = 3
	exitUnreachable = 4
	exitInterrupted = 130
)

// failure is an error in its final words, with its exit code.
type failure struct {
	code    int
	message string
	// advice, if any, is a line of its own.
	advice string
}

func (f failure) Error() string { return f.message }

var errInterrupted = failure{code: exitInterrupted, message: "interrupted"}

// report prints an error and returns its exit code. A message may quote data, so it is made inert.
func report(out io.Writer, err error) int {
	f := failure{code: exitFailed, message: err.Error()}
	if usage, ok := errors.AsType[*kong.ParseError](err); ok {
		command := "flightd"
		if selected := usage.Context.Selected(); selected != nil {
			command = selected.FullPath()
		}
		f.code, f.advice = exitUsage, "See "+command+" --help."
	} else if known, ok := errors.AsType[failure](err); ok {
		f = known
	}
	for line := range strings.Lines("flightd: " + f.message + "\n" + f.advice) {
		fmt.Fprintln(out, output.Inert(strings.TrimSuffix(line, "\n")))
	}
	return f.code
}

// flagNames puts flags in place of the protocol's keys, where a message tells what to do.
var flagNames = strings.NewReplacer(`set "add_columns"`, "give --add-columns", `name them in "columns"`, "name them with --columns")

// explain rewords the error of a call, and leaves any other alone.
func (f serverFlags) explain(err error) error {
	var call interface{ GRPCStatus() *status.Status }
	if !errors.As(err, &call) {
		return err
	}
	message := flagNames.Replace(call.GRPCStatus().Message())
	switch call.GRPCStatus().Code() {
	case codes.Canceled:
		return errInterrupted
	case codes.Aborted:
		return failure{code: exitConflict, message: message}
	case codes.Unauthenticated:
		return failure{exitFailed, message, "Give a token that the server knows, with FLIGHTD_TOKEN or --token."}
	case codes.Unavailable:
		return f.unreachable(message)
	}
	return failure{code: exitFailed, message: message}
}

// unreachable finds the cause in gRPC's message, which is all that it keeps of one.
func (f serverFlags) unreachable(message string) failure {
	_, certificate, untrusted := strings.Cut(strings.TrimSuffix(message, `"`), "x509: ")
	says := func(words string) bool { return strings.Contains(message, words) }
	var advice string
	switch {
	case says("connection refused"):
		message, advice = "no server is running at "+f.Server, `Start one with "flightd serve", or give its address with --server.`
	case says("produced zero addresses") || says("lookup "):
		message = "cannot find the host of " + f.Server
	case untrusted:
		message, advice = "cannot trust "+f.Server+": "+certificate, "Give the certificate of its authority with --tls-ca."
	case says("authentication handshake failed"):
		message, advice = f.Server+" does not answer in TLS", "If it has none, write grpc:// in its address."
	case says("server preface"):
		message, advice = f.Server+" does not answer as a Flight server", "If it has TLS, write grpc+tls:// in its address."
	case says("while dialing"):
		message = "cannot reach " + f.Server + strings.TrimSuffix(message[strings.LastIndex(message, ":"):], `"`)
	case says("error reading from server") || says("transport") || says("connection error") || says("closing"):
		message = "the connection to " + f.Server + " broke"
	}
	return failure{exitUnreachable, message, advice}
}
