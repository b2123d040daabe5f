package fault

import (
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Recover, when deferred, turns a panic into *err. Arrow panics on bad data, so every
// goroutine that serves a request defers it.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("recovered from a panic", "stack", string(debug.Stack()))
		*err = fmt.Errorf("internal error: %v", cause)
	}
}
