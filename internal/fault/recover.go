package fault

import (
	"fmt"
	"log/slog"
	"runtime"
)

// Recover, when deferred, turns a panic into *err. Arrow panics on bad data, so every
// goroutine that serves a request defers it.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("recovered from a panic", "type", fmt.Sprintf("%T", cause), "stack", stack())
		*err = fmt.Errorf("internal error: %v", cause)
	}
}

// stack is not debug.Stack, which prints each call's arguments: they may be a row's values.
func stack() (lines []string) {
	const ownFrames = 3
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		lines = append(lines, fmt.Sprintf("%s:%d", frame.Function, frame.Line))
	}
	return lines
}
