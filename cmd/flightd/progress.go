package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"flightd/internal/output"
)

const (
	redrawEvery = 100 * time.Millisecond
	barWidth    = 24
	// The terminal's line wrap is off while a bar is drawn, so that erasing one line erases it all.
	eraseLine, wrapOff, wrapOn = "\r\x1b[K", "\x1b[?7l", "\x1b[?7h"
)

// progressBar is one line on standard error, if that is a terminal.
type progressBar struct {
	label string
	start time.Time

	mu     sync.Mutex
	drawn  time.Time
	hidden bool
}

func newProgressBar(label string) *progressBar {
	return &progressBar{label: output.Inert(label), start: time.Now(), hidden: widthOf(os.Stderr) == 0}
}

// show counts rows, and draws done as a share of total where that says anything.
func (p *progressBar) show(rows, done, total int64) {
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

// close erases the line for good.
func (p *progressBar) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hidden = true; !p.drawn.IsZero() {
		fmt.Fprint(os.Stderr, eraseLine)
	}
}
