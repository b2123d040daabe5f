package sql

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"flightd/internal/expr/syntax"
	"flightd/internal/query"
	"flightd/internal/snapshot"
)

// property has a name in lower case, and a value that is a string or, for the default, nil.
type property struct {
	name
	value any
}

func (p *parser) properties(item func() property) snapshot.PropertyChanges {
	all := snapshot.PropertyChanges{}
	for _, property := range enclosed(p, item) {
		all[property.text] = property.value
	}
	return all
}

// fabricNames maps the names of Microsoft Fabric's Spark settings, in lower case, to properties.
var fabricNames = map[string]string{
	fabricPrefix:                    "incremental",
	fabricPrefix + ".autorecluster": "auto_recluster",
	fabricPrefix + ".autorecluster.minoffendingfiles":   "min_offending_files",
	fabricPrefix + ".autorecluster.minoverlapthreshold": "min_overlap_threshold",
}

const fabricPrefix = "spark.microsoft.delta.optimize.clustering.strategy.incremental"

// defaultProperty parses the name of a property, with or without quotes.
func (p *parser) defaultProperty() property {
	key, text := p.Peek(), ""
	if key.Kind == syntax.TokenString {
		text = strings.ToLower(p.Next().Text)
	} else {
		parts, _ := p.path("a property")
		text = strings.ToLower(strings.Join(parts, "."))
	}
	return p.checked(property{name{text: cmp.Or(fabricNames[text], text), offset: key.Offset}, nil})
}

func (p *parser) property() property {
	property := p.defaultProperty()
	if p.Require("="); p.Accept("DEFAULT") || p.Accept("NULL") {
		return property
	}
	if t := p.Peek(); !isName(t) && t.Kind != syntax.TokenString && t.Kind != syntax.TokenNumber {
		p.Expected("a number, a string, TRUE, FALSE or DEFAULT")
	}
	property.value = p.Next().Text
	return p.checked(property)
}

func (p *parser) checked(property property) property {
	if _, err := snapshot.DefaultProperties().With(snapshot.PropertyChanges{property.text: property.value}); err != nil {
		p.FailAt(property.offset, err)
	}
	return property
}

// showProperties is SHOW TBLPROPERTIES, of all or of the one with a key.
type showProperties struct {
	*tableRef
	key string
}

func (p *parser) showProperties() command {
	s := showProperties{tableRef: p.table()}
	if p.Accept("(") {
		s.key = p.defaultProperty().text
		p.Require(")")
	}
	return s
}

func (s showProperties) run(c *call) (any, error) {
	description, err := c.db.Inspect.Describe(c.ctx, query.At{Table: s.text, Transaction: c.Transaction})
	if err != nil {
		return nil, err
	}
	var all map[string]any
	text, _ := json.Marshal(description.Properties) // They always encode.
	err = json.Unmarshal(text, &all)
	maps.DeleteFunc(all, func(key string, _ any) bool { return s.key != "" && key != s.key })
	return map[string]any{"properties": propertyRows("key", all)}, err
}

// propertyRows lists properties in order of name, with that name in the given column.
func propertyRows(column string, all map[string]any) []map[string]any {
	rows := []map[string]any{}
	for _, name := range sortedKeys(all) {
		rows = append(rows, map[string]any{column: name, "value": all[name]})
	}
	return rows
}
