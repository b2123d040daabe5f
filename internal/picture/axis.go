package picture

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"flightd/internal/column"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/skip"
)

const (
	ticks         = 5
	maxLabelRunes = 12
)

// span is a range of an axis, which runs from 0 to 1.
type span struct{ from, to float64 }

var whole = span{0, 1}

// axis maps one column's values linearly to positions from 0 to 1.
type axis struct {
	column.Column
	// bounds holds the files' finite bounds, sorted.
	bounds []value.Value
	number func(value.Value) float64
}

func newAxis(column column.Column, files []*skip.Stats) *axis {
	a := &axis{Column: column}
	for _, file := range files {
		b := file.Of(column.Leaf)
		for _, v := range []value.Value{b.Min, b.Max} {
			if v.IsText() || !v.IsNull() && !math.IsInf(v.Float(), 0) {
				a.bounds = append(a.bounds, v)
			}
		}
	}
	if slices.SortFunc(a.bounds, value.Compare); len(a.bounds) > 0 {
		a.number = value.Numbering(a.bounds[0], a.bounds[len(a.bounds)-1])
	}
	return a
}

// place returns a value's position, or unbounded for NULL.
func (a *axis) place(v value.Value, unbounded float64) float64 {
	if v.IsNull() || len(a.bounds) == 0 {
		return unbounded
	}
	low, high := a.bounds[0], a.bounds[len(a.bounds)-1]
	switch width := a.number(high)/2 - a.number(low)/2; {
	case width == 0:
		return unbounded
	case value.Compare(v, low) <= 0:
		return 0
	case value.Compare(v, high) >= 0:
		return 1
	default:
		return (a.number(v)/2 - a.number(low)/2) / width
	}
}

// ofFile returns a file's range. One with only nulls stands at the start.
func (a *axis) ofFile(file *skip.Stats) span {
	b := file.Of(a.Leaf)
	if b.Nulls+b.NaNs == file.Rows {
		return span{}
	}
	return span{a.place(b.Min, 0), a.place(b.Max, 1)}
}

// ofCondition returns a range outside which no value passes.
func (a *axis) ofCondition(c *predicate.Condition) span {
	switch c.Op {
	case predicate.Within:
		if c.Leaf == a.Leaf {
			from, to := c.Set.Hull()
			return span{a.place(from, 0), a.place(to, 1)}
		}
	case predicate.And:
		common := whole
		for _, term := range c.Terms {
			s := a.ofCondition(term)
			common = span{max(common.from, s.from), min(common.to, s.to)}
		}
		return common
	case predicate.Or:
		hull := span{1, 0}
		for _, term := range c.Terms {
			s := a.ofCondition(term)
			hull = span{min(hull.from, s.from), max(hull.to, s.to)}
		}
		return hull
	}
	return whole
}

type tick struct {
	At    float64
	Label string
}

// ticks labels a few of the bounds, evenly spread.
func (a *axis) ticks() (labels []tick) {
	for i := 0; i < ticks && len(a.bounds) > 0; i++ {
		wanted := float64(i) / (ticks - 1)
		next := sort.Search(len(a.bounds)-1, func(j int) bool { return a.place(a.bounds[j], 0.5) >= wanted })
		at := a.place(a.bounds[next], 0.5)
		if at > 0.85 && at < 1 || len(labels) > 0 && at-labels[len(labels)-1].At < 0.15 {
			continue
		}
		labels = append(labels, tick{at, a.label(a.bounds[next])})
	}
	return labels
}

func (a *axis) label(v value.Value) string {
	value := v.JSON(a.Type)
	if number, ok := value.(float64); ok {
		return fmt.Sprintf("%.4g", number)
	}
	text := []rune(fmt.Sprint(value))
	if len(text) <= maxLabelRunes {
		return string(text)
	} else if v.IsText() { // Long keys tend to differ at their ends.
		return "…" + string(text[len(text)-maxLabelRunes:])
	}
	return string(text[:maxLabelRunes-2]) + "…"
}
