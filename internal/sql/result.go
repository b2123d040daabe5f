package sql

import (
	"encoding/json"
	"maps"
	"slices"

	"flightd/internal/sql/report"
)

// maxTicketBytes bounds the outcome that a ticket carries for a statement that only reads. A larger
// one is left out, and DoGet runs the statement again.
const maxTicketBytes = 64 << 10

func (c *call) result(outcome any) (*Result, error) {
	text, err := json.Marshal(outcome)
	if err != nil {
		return nil, err
	}
	shown := &report.Report{Form: c.form, Outcome: text}
	ticket := Ticket{Report: shown}
	if len(text) > maxTicketBytes && !c.writes() {
		ticket = Ticket{SQL: c.text, Options: c.Options}
	}
	rows, err := shown.Rows()
	result := &Result{Stream: rows, Close: func() {}, Outcome: outcome, Ticket: ticket, Rows: -1, Changed: changed(outcome)}
	if _, sets := c.command.(setting); sets {
		result.Settings = c.Settings
	}
	return result, err
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
