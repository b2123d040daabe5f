package sql

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"flightd/internal/expr/syntax"
	"flightd/internal/snapshot"
)

// properties holds values by name, in lower case. A null stands for the default.
type properties = map[string]json.RawMessage

const null = "null"

type property struct {
	name
	value json.RawMessage
}

func (p *parser) properties(item func() property) properties {
	all := properties{}
	for _, property := range enclosed(p, item) {
		all[property.text] = property.value
	}
	return all
}

// defaultProperty parses the name of a property, with or without quotes.
func (p *parser) defaultProperty() property {
	key := p.Peek()
	if !isName(key) && key.Kind != syntax.TokenString {
		p.Expected("the name of a property")
	}
	return p.checked(property{name{strings.ToLower(p.Next().Text), key.Offset}, []byte(null)})
}

func (p *parser) property() property {
	property := p.defaultProperty()
	if p.Require("="); p.Accept("DEFAULT") || p.Accept("NULL") {
		return property
	}
	if t := p.Peek(); !isName(t) && t.Kind != syntax.TokenString && t.Kind != syntax.TokenNumber {
		p.Expected("a number, a string, TRUE, FALSE or DEFAULT")
	}
	property.value, _ = json.Marshal(p.Next().Text) // A string always encodes.
	return p.checked(property)
}

func (p *parser) checked(property property) property {
	if _, err := snapshot.DefaultProperties().With(properties{property.text: property.value}); err != nil {
		p.FailAt(property.offset, err)
	}
	return property
}

// optimizeProperties lists those that one run of OPTIMIZE heeds.
var optimizeProperties = strings.Fields("target_file_bytes layout incremental auto_recluster min_offending_files " +
	"min_overlap_threshold deleted_ratio_threshold max_cube_bytes")

// setting is SET or RESET. One without a name resets all.
type setting property

func (p *parser) set() (command, form) {
	if p.atLast() {
		return showSettings{}, settings
	}
	return p.setting(p.property()), written
}

func (p *parser) reset() (command, form) {
	if p.Accept("ALL") || p.atLast() {
		return setting{}, written
	}
	return p.setting(p.defaultProperty()), written
}

func (p *parser) setting(property property) setting {
	if !slices.Contains(optimizeProperties, property.text) {
		p.refuse(property.offset, "SET holds for OPTIMIZE, on which %s has no effect; use ALTER TABLE ... SET TBLPROPERTIES", property.text)
	}
	return setting(property)
}

func (s setting) run(c *call) (any, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case s.text == "":
		clear(c.settings)
	case string(s.value) == null:
		delete(c.settings, s.text)
	default:
		c.settings[s.text] = s.value
	}
	return struct{}{}, nil
}

func (s *Session) currentSettings() properties {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.settings)
}

type showSettings struct{}

func (showSettings) run(c *call) (any, error) {
	current, rows := c.currentSettings(), []map[string]any{}
	for _, name := range sortedKeys(current) {
		rows = append(rows, map[string]any{"property": name, "value": current[name]})
	}
	return map[string]any{"settings": rows}, nil
}
