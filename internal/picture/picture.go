// Package picture draws the boxes of a table's files as SVG.
package picture

import (
	"cmp"
	_ "embed"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"flightd/internal/column"
	"flightd/internal/predicate"
	"flightd/skip"
)

const (
	// maxBoxes keeps the picture small enough for a notebook. Of more files, every nth is drawn.
	maxBoxes = 5000
	// The plot's size in pixels, and the least that a box is drawn with.
	plotWidth, plotHeight = 420, 320
	leastSide             = 1.5
	lineHeight            = 16
)

//go:embed picture.svg.tmpl
var source string

var svg = template.Must(template.New("").Funcs(template.FuncMap{
	"text": func(text string) string {
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(text)) // A Builder takes everything.
		return escaped.String()
	},
	"below": func(start, lines int) int { return start + lines*lineHeight },
	"x":     func(at float64) string { return fmt.Sprintf("%.1f", at*plotWidth) },
	"y":     func(at float64) string { return fmt.Sprintf("%.1f", (1-at)*plotHeight) },
}).Parse(source))

type box struct{ x, y span }

// Geometry returns the box's SVG attributes.
func (b box) Geometry() string {
	width, height := max((b.x.to-b.x.from)*plotWidth, leastSide), max((b.y.to-b.y.from)*plotHeight, leastSide)
	return fmt.Sprintf(`x="%.1f" y="%.1f" width="%.1f" height="%.1f"`, b.x.from*plotWidth, (1-b.y.to)*plotHeight, width, height)
}

// drawing is what the template shows.
type drawing struct {
	Title, Caption, XName, YName string
	Notes                        []string
	XTicks, YTicks               []tick
	Skipped, Read, Filter        []box
}

// Draw shows each file as its box on two columns, or as a bar on one. With a filter, it highlights
// the filter's box and the files that a scan reads. The notes are lines of text below the plot.
func Draw(title string, notes []string, columns []column.Column, files []*skip.Stats, filter *predicate.Filter) (string, error) {
	x := newAxis(columns[0], files)
	d := drawing{Title: title, Notes: notes, XName: x.Name, XTicks: x.ticks(), YName: "files"}
	files = slices.Clone(files)
	slices.SortStableFunc(files, func(a, b *skip.Stats) int { return cmp.Compare(x.ofFile(a).from, x.ofFile(b).from) })
	fileY := func(i int) span { return span{float64(i) / float64(len(files)), float64(i+1) / float64(len(files))} }
	filterY := whole
	if len(columns) > 1 {
		y := newAxis(columns[1], files)
		d.YName, d.YTicks = y.Name, y.ticks()
		fileY = func(i int) span { return y.ofFile(files[i]) }
		filterY = y.ofCondition(filter.Condition())
	}

	judge, read, stride := skip.NewJudge(filter), 0, (len(files)+maxBoxes-1)/maxBoxes
	for i, file := range files {
		boxes := &d.Skipped
		if filter != nil && judge.Verdict(file) != skip.None {
			boxes = &d.Read
			read++
		}
		if i%stride == 0 {
			*boxes = append(*boxes, box{x.ofFile(file), fileY(i)})
		}
	}
	d.Caption = fmt.Sprintf("%d files", len(files))
	if filter != nil {
		d.Caption = fmt.Sprintf("the filter (red) reads %d of %d files (orange)", read, len(files))
		if b := (box{x.ofCondition(filter.Condition()), filterY}); b.x.from <= b.x.to && b.y.from <= b.y.to {
			d.Filter = []box{b}
		}
	}
	if stride > 1 {
		d.Caption += fmt.Sprintf("; one in %d is drawn", stride)
	}
	var out strings.Builder
	err := svg.Execute(&out, d)
	return out.String(), err
}
