package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"flightd/internal/fault"
	"flightd/internal/output"
)

const (
	redrawEvery = 100 * time.Millisecond
	barWidth    = 24
	// The terminal's line wrap is off while a bar is drawn, so that erasing one line erases it all.
	eraseLine, wrapOff, wrapOn = "\r\x1b[K", "\x1b[?7l", "\x1b[?7h"
)

// ProgressBar is one line on standard error, if that is a terminal.
type ProgressBar struct {
	label string
	start time.Time

	mu     sync.Mutex
	drawn  time.Time
	hidden bool
}

// NewProgressBar draws nothing yet. Close ends it.
func NewProgressBar(label string) *ProgressBar {
	return &ProgressBar{label: output.Inert(label), start: time.Now(), hidden: Width(os.Stderr) == 0}
}

// Show prints the count of rows and, if total is above 1, a bar for done as a share of total.
func (p *ProgressBar) Show(rows, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hidden || time.Since(p.drawn) < redrawEvery {
		return
	}
	p.drawn = time.Now()
	var bar string
	if done = min(done, total); total > 1 {
		filled := int(barWidth * done / total)
		bar = fmt.Sprintf("[%s%s] %3d%%  ", strings.Repeat("#", filled), strings.Repeat(".", barWidth-filled), 100*done/total)
	}
	fmt.Fprintf(os.Stderr, "%s%s  %s%s  %s%s", eraseLine+wrapOff, p.label, bar, output.Count(rows, "row"), time.Since(p.start).Truncate(time.Second), wrapOn)
}

// Close erases the line, and later calls of Show do nothing.
func (p *ProgressBar) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hidden = true; !p.drawn.IsZero() {
		fmt.Fprint(os.Stderr, eraseLine)
	}
}

// Width returns the columns of a terminal, or 0 for any other stream.
func Width(stream any) int {
	file, ok := stream.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	if width, _, _ := term.GetSize(int(file.Fd())); width > 0 {
		return width
	}
	return 80
}

// Interruptible runs work that may block on input, and returns without it if ctx ends. The process must then exit.
func Interruptible(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() { done <- err }()
		defer fault.Recover(&err)
		err = work()
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ErrInterrupted
	}
}
