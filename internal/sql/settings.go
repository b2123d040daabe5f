package sql

import (
	"maps"
	"slices"
	"strings"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/sql/report"
)

// Settings holds the properties that SET has overridden for OPTIMIZE. The client keeps them and
// sends them with each statement, so a restart of the server loses none.
type Settings = snapshot.PropertyChanges

// optimizeProperties lists those that one run of OPTIMIZE uses.
var optimizeProperties = strings.Fields("target_file_bytes layout incremental auto_recluster min_offending_files " +
	"min_overlap_threshold deleted_ratio_threshold max_cube_bytes")

// setting is SET or RESET. One without a name resets all.
type setting property

func (p *parser) set() (command, report.Form) {
	if p.atLast() {
		return showSettings{}, report.Settings
	}
	return p.setting(p.property()), report.Settings
}

func (p *parser) reset() (command, report.Form) {
	if p.Accept("ALL") || p.atLast() {
		return setting{}, report.Settings
	}
	return p.setting(p.defaultProperty()), report.Settings
}

func (p *parser) setting(property property) setting {
	if !slices.Contains(optimizeProperties, property.text) {
		p.refuse(property.offset, "SET holds for OPTIMIZE, on which %s has no effect; use ALTER TABLE ... SET TBLPROPERTIES", property.text)
	}
	return setting(property)
}

func (s setting) run(c *call) (any, error) {
	switch c.Settings = maps.Clone(c.Settings); {
	case c.Settings == nil:
		return nil, fault.Invalid("this client keeps no settings, so the change would be lost; use ALTER TABLE ... SET TBLPROPERTIES. " +
			`A program can send "settings" with each statement or, over Flight SQL, return cookies`)
	case c.AsUpdate:
		return nil, fault.Invalid("the reply to an update cannot carry settings, so the change would be lost; " +
			"run SET and RESET as queries, with execute")
	case s.text == "":
		clear(c.Settings)
	case s.value == nil:
		delete(c.Settings, s.text)
	default:
		c.Settings[s.text] = s.value
	}
	return showSettings{}.run(c)
}

type showSettings struct{}

func (showSettings) run(c *call) (any, error) {
	return map[string]any{"settings": propertyRows("property", c.Settings)}, nil
}
