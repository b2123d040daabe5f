package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"flightd/internal/cli"
	"flightd/internal/output"
)

const (
	maxHistoryLines = 1000
	// maxLineRunes is the length at which term's editor silently drops further characters.
	maxLineRunes = 4096
)

var errLineDropped = errors.New("the line was dropped")

// editor reads lines from the terminal, and puts it in raw mode only while it does.
type editor struct {
	terminal  *term.Terminal
	keys      *bufio.Reader
	cancelled bool
}

func newEditor(historyFile string) *editor {
	e := &editor{keys: bufio.NewReader(os.Stdin)}
	e.terminal = term.NewTerminal(e, "")
	e.terminal.History = loadHistory(historyFile, e)
	return e
}

func (e *editor) read(ctx context.Context, prompt string) (string, error) {
	fd := int(os.Stdin.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, cooked) }() // It fails only if the terminal is gone.
	e.terminal.SetPrompt(prompt)
	_ = e.terminal.SetSize(cli.Width(os.Stdin), 1) // Likewise.
	e.cancelled = false
	var line string
	if err := cli.Interruptible(ctx, func() (err error) {
		line, err = e.terminal.ReadLine()
		return err
	}); err != nil {
		fmt.Fprint(os.Stderr, "\r\n")
		return "", err
	}
	if utf8.RuneCountInString(line) >= maxLineRunes {
		fmt.Fprintf(os.Stderr, "flightd: a line must be under %d characters; break it, or pipe the statement in\r\n", maxLineRunes)
		return "", errLineDropped
	} else if e.cancelled {
		return "", errLineDropped
	}
	return line, nil
}

// Read hands term one key at a time. It turns Ctrl-C, which term takes for the end of the input,
// into Enter, and a tab, which term drops, into a space.
func (e *editor) Read(p []byte) (int, error) {
	key, err := e.keys.ReadByte()
	if err != nil {
		return 0, err
	}
	switch key {
	case 3:
		key, e.cancelled = '\r', true
	case '\t':
		key = ' '
	}
	return copy(p, []byte{key}), nil
}

func (e *editor) Write(p []byte) (int, error) { return os.Stderr.Write(p) }

// history is the lines typed so far, oldest first. The shell works on if its file cannot be used.
type history struct {
	path   string
	lines  []string
	editor *editor
}

func loadHistory(path string, e *editor) *history {
	h := &history{editor: e}
	if path == "" {
		return h
	}
	h.path = path
	text, _ := os.ReadFile(h.path)
	for line := range strings.Lines(string(text)) {
		h.lines = append(h.lines, output.Inert(strings.TrimSuffix(line, "\n")))
	}
	if len(h.lines) > 2*maxHistoryLines {
		h.lines = h.lines[len(h.lines)-maxHistoryLines:]
		_ = os.WriteFile(h.path, []byte(strings.Join(h.lines, "\n")+"\n"), 0o600)
	}
	return h
}

func (h *history) Len() int        { return len(h.lines) }
func (h *history) At(i int) string { return h.lines[len(h.lines)-1-i] }

func (h *history) Add(line string) {
	if h.editor.cancelled || strings.TrimSpace(line) == "" || h.Len() > 0 && h.At(0) == line {
		return
	}
	h.lines = append(h.lines, line)
	if file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		defer file.Close()
		fmt.Fprintln(file, line)
	}
}
