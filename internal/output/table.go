package output

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
)

const (
	gap = "  "
	// measuredRows is how many rows decide the widths, and the most that are buffered.
	measuredRows = 1000
	// minTextWidth is the least width that text is cut to. If the table is still too wide, each row
	// is printed as a record, with a line for each column.
	minTextWidth = 24
)

// Column is the heading of a column of text. Numbers are aligned right, and are never cut.
type Column struct {
	Name   string
	Number bool
}

// Table aligns cells of text in columns, and escapes their control characters.
type Table struct {
	out     *bufio.Writer
	columns []Column
	// screen is the most that a line should take, or 0.
	screen  int
	pending [][]string
	// widths is nil until the first rows have been measured.
	widths   []int
	vertical bool
	records  int
}

// NewTable returns a table for a screen of some width, or of 0 for no bound. Flush ends it.
func NewTable(out io.Writer, width int, columns ...Column) *Table {
	t := &Table{out: bufio.NewWriter(out), columns: slices.Clone(columns), screen: width}
	for i, column := range columns {
		t.columns[i].Name = Inert(column.Name)
	}
	return t
}

// Add adds a row, with a cell for each column.
func (t *Table) Add(cells ...string) error {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = Inert(cell)
	}
	if t.pending = append(t.pending, row); len(t.pending) < measuredRows {
		return nil
	}
	return t.Flush()
}

// Flush writes the rows so far.
func (t *Table) Flush() error {
	if t.widths == nil {
		t.measure()
		if !t.vertical {
			names, rules := make([]string, len(t.columns)), make([]string, len(t.columns))
			for i, column := range t.columns {
				names[i], rules[i] = column.Name, strings.Repeat("-", t.widths[i])
			}
			t.pending = slices.Insert(t.pending, 0, names, rules)
		}
	}
	for _, row := range t.pending {
		if t.vertical {
			t.writeRecord(row)
		} else {
			t.writeLine(row)
		}
	}
	t.pending = nil
	return t.out.Flush()
}

// measure narrows the widest text until the table fits the screen. A lone row is never cut.
func (t *Table) measure() {
	t.widths = make([]int, len(t.columns))
	total := -len(gap)
	for i, column := range t.columns {
		t.widths[i] = uniseg.StringWidth(column.Name)
		for _, row := range t.pending {
			t.widths[i] = max(t.widths[i], uniseg.StringWidth(row[i]))
		}
		if !column.Number && t.screen > 0 && len(t.pending) > 1 {
			t.widths[i] = min(t.widths[i], t.screen)
		}
		total += len(gap) + t.widths[i]
	}
	for ; t.screen > 0 && total > t.screen && len(t.pending) > 0; total-- {
		widest, width := -1, minTextWidth
		for i, column := range t.columns {
			if !column.Number && t.widths[i] > width {
				widest, width = i, t.widths[i]
			}
		}
		if t.vertical = widest < 0 || len(t.pending) == 1; t.vertical {
			return
		}
		t.widths[widest]--
	}
}

func (t *Table) writeLine(row []string) {
	var line strings.Builder
	for i, cell := range row {
		if t.screen > 0 && !t.columns[i].Number {
			cell = cut(cell, t.widths[i])
		}
		padding := strings.Repeat(" ", max(0, t.widths[i]-uniseg.StringWidth(cell)))
		if t.columns[i].Number {
			line.WriteString(padding + cell + gap)
		} else {
			line.WriteString(cell + padding + gap)
		}
	}
	fmt.Fprintln(t.out, strings.TrimRight(line.String(), " "))
}

func (t *Table) writeRecord(row []string) {
	if t.records++; t.records > 1 {
		fmt.Fprintln(t.out)
	}
	width := 0
	for _, column := range t.columns {
		width = max(width, uniseg.StringWidth(column.Name))
	}
	for i, column := range t.columns {
		fmt.Fprintln(t.out, column.Name+strings.Repeat(" ", width-uniseg.StringWidth(column.Name))+gap+row[i])
	}
}

// cut ends text with an ellipsis if it is too wide.
func cut(text string, width int) string {
	kept, used := 0, 0
	for characters := uniseg.NewGraphemes(text); characters.Next(); {
		if used += characters.Width(); used > width {
			return text[:kept] + "…"
		} else if used < width {
			_, kept = characters.Positions()
		}
	}
	return text
}

// isControl reports whether a character can move the cursor, start a command or reorder a line.
func isControl(r rune) bool {
	return r < ' ' || r > '~' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Inert escapes the characters that a terminal would act on, as \n or \x1b.
func Inert(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, isControl) {
		return text
	}
	var inert strings.Builder
	for _, r := range text {
		if isControl(r) {
			inert.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			inert.WriteRune(r)
		}
	}
	return inert.String()
}
