// Package fault names the kinds of error that a client can act on.
// Only package transport turns a kind into a gRPC code.
package fault

import (
	"errors"
	"fmt"
)

// The kinds. Test for one with errors.Is.
var (
	// ErrInvalid marks a request that is wrong as it stands.
	ErrInvalid = errors.New("invalid argument")
	// ErrNotFound marks a table, version or transaction that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrExists marks the creation of something that exists.
	ErrExists = errors.New("already exists")
	// ErrConflict marks a transaction that lost to another and is safe to run again.
	ErrConflict = errors.New("conflict")
	// ErrUnauthenticated marks a call without a valid token.
	ErrUnauthenticated = errors.New("unauthenticated")
	// ErrDenied marks a call whose token lacks a right.
	ErrDenied = errors.New("permission denied")
	// ErrExhausted marks a request past a stated limit.
	ErrExhausted = errors.New("resource exhausted")
	// ErrCorrupt marks stored data that is damaged or missing.
	ErrCorrupt = errors.New("data loss")
	// ErrUnavailable marks a store that does not answer, or refuses the server.
	ErrUnavailable = errors.New("unavailable")
)

// marked gives an error a kind and leaves its message alone.
type marked struct {
	error
	kind error
	// format is the message without its values.
	format string
}

func (m marked) Unwrap() []error { return []error{m.kind, m.error} }

func mark(kind error, format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), kind, format}
}

// Invalid formats an ErrInvalid.
func Invalid(format string, args ...any) error { return mark(ErrInvalid, format, args...) }

// NotFound formats an ErrNotFound.
func NotFound(format string, args ...any) error { return mark(ErrNotFound, format, args...) }

// Exists formats an ErrExists.
func Exists(format string, args ...any) error { return mark(ErrExists, format, args...) }

// Unauthenticated formats an ErrUnauthenticated.
func Unauthenticated(format string, args ...any) error {
	return mark(ErrUnauthenticated, format, args...)
}

// Denied formats an ErrDenied.
func Denied(format string, args ...any) error { return mark(ErrDenied, format, args...) }

// Exhausted formats an ErrExhausted.
func Exhausted(format string, args ...any) error { return mark(ErrExhausted, format, args...) }

// Corrupt formats an ErrCorrupt.
func Corrupt(format string, args ...any) error { return mark(ErrCorrupt, format, args...) }

// Unavailable formats an ErrUnavailable.
func Unavailable(format string, args ...any) error { return mark(ErrUnavailable, format, args...) }

// Conflict formats an ErrConflict. Clients match on its "conflict:" prefix, so do not wrap it.
func Conflict(format string, args ...any) error {
	return mark(ErrConflict, "conflict: "+format, args...)
}
