package fault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
)

// Redact returns what a log may say of an error. Messages quote values, filters and parameters,
// so only text that is known to hold none is kept: a fault's format, what is said of files and
// rights, and the operating system's errors. Of any other error it gives the type.
func Redact(err error) string {
	if slices.Contains(plainErrors, err) {
		return err.Error()
	}
	var parts []string
	switch e := err.(type) { //nolint:errorlint // Each link of the chain is judged alone.
	case *fs.PathError, *os.LinkError, *os.SyscallError, *net.OpError, syscall.Errno:
		return err.Error()
	case marked:
		if slices.Contains(valuelessKinds, e.kind) {
			return e.Error()
		}
		return e.format
	case interface{ Unwrap() []error }:
		for _, cause := range e.Unwrap() {
			parts = append(parts, Redact(cause))
		}
		return strings.Join(parts, "; ")
	}
	if cause := errors.Unwrap(err); cause != nil {
		return Redact(cause)
	}
	return fmt.Sprintf("a %T, whose text is withheld", err)
}

var (
	plainErrors = []error{context.Canceled, context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF}
	// INVARIANT: messages of these kinds name files, tables and tokens, and never what they hold.
	valuelessKinds = []error{ErrCorrupt, ErrUnavailable, ErrDenied}
)
