package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"golang.org/x/term"

	"flightd/internal/expr/syntax"
	"flightd/internal/output"
)

const (
	maxHistoryLines = 1000
	// maxLineRunes is where term's editor stops taking characters, and says nothing.
	maxLineRunes = 4096

	shellHelp = `End a statement with ;   Ctrl-C cancels one, and Ctrl-D or "exit" leaves.
Try SHOW TABLES;  DESCRIBE name;  SELECT * FROM name LIMIT 10;
`
)

// shell reads and runs statements until the input ends. Ctrl-C stops a statement and not the shell.
func (s *session) shell(ctx context.Context) error {
	if err := s.flightd.Do(ctx, "sql", map[string]string{"statement": "SHOW TABLES"}, nil); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	editor := newEditor(s.History)
	fmt.Fprintf(os.Stderr, "Connected to %s.\n%s", s.Server, shellHelp)
	for pending := ""; ; {
		line, err := editor.read(ctx, s.prompt(pending))
		switch word := strings.ToLower(strings.Trim(line, "; \t")); {
		case errors.Is(err, io.EOF) || pending == "" && slices.Contains([]string{"exit", "quit", `\q`}, word):
			if s.transaction != "" {
				fmt.Fprintln(os.Stderr, "The open transaction is rolled back.")
			}
			return nil
		case errors.Is(err, errLineDropped):
			pending = ""
		case err != nil:
			return err
		case pending == "" && word == "help":
			fmt.Fprint(os.Stderr, shellHelp)
		default:
			var statements []string
			if statements, pending = syntax.Split(pending + line + "\n"); !s.runTyped(ctx, statements) {
				pending = ""
			}
		}
	}
}

func (s *session) prompt(pending string) string {
	switch {
	case pending != "":
		return "    ...> "
	case s.transaction != "":
		return "flightd*> "
	}
	return "flightd> "
}

// runTyped reports whether all of a line's statements ran.
func (s *session) runTyped(ctx context.Context, statements []string) bool {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	for _, statement := range statements {
		if err := s.run(ctx, statement); err != nil {
			report(os.Stderr, err)
			return false
		}
	}
	return true
}

var errLineDropped = errors.New("the line was dropped")

// editor reads lines from the terminal, which is raw only meanwhile.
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
	_ = e.terminal.SetSize(widthOf(os.Stdin), 1) // Likewise.
	e.cancelled = false
	var line string
	if err := interruptible(ctx, func() (err error) {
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
	h.path = kong.ExpandPath(path)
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
