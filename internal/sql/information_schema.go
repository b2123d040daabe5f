package sql

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
)

// isSystem reports whether a name in FROM means a table that the server computes.
func (t *tableRef) isSystem() bool { return false }

// systemTable returns the rows of such a table, in plain types.
func (c *call) systemTable(t *tableRef) (arrow.RecordBatch, error) {
	return nil, fault.NotFound("table %q does not exist", t.text)
}
