package sql

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/evolve"
	"flightd/internal/ddl"
	"flightd/internal/snapshot"
)

// spelled returns the name as requests spell it. A path is quoted, so that no column with dots in its name is taken for it.
func (n name) spelled() string {
	if len(n.fields) == 0 {
		return n.text
	}
	return n.path().Quoted()
}

// spelledNew is spelled for a name that does not exist yet, whose dots would be taken for a path.
func (n name) spelledNew() string {
	if strings.Contains(n.text, ".") {
		return n.path().Quoted()
	}
	return n.spelled()
}

// addition parses the definition of a new column, or of a new field by its path.
func (p *parser) addition() arrow.Field {
	return p.fieldNamed(p.key().spelledNew(), 0)
}

// renaming parses the new name of a column or a field.
func (p *parser) renaming(from name) ddl.Rename {
	if len(from.fields) == 0 {
		return ddl.Rename{From: from.text, To: p.column().text}
	}
	return ddl.Rename{From: from.spelled(), To: p.key().spelledNew()}
}

// checkParts is checkKeys for names that may also lead into lists and maps.
func (c *call) checkParts(table *snapshot.Schema, names []name) error {
	for _, n := range names {
		if part, err := evolve.FindPart(table, n.spelled()); err != nil {
			return c.errorAt(n.offset, err)
		} else if part == nil {
			if err := c.checkKeys(table.Fields(), n); err != nil {
				return err
			}
		}
	}
	return nil
}
