package deltalog

import (
	"errors"
	"fmt"

	"flightd/internal/snapshot"
)

// StopReason says why Delta Lake cannot show the version that was last published, or returns nil if it can.
func (l *Log) StopReason() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stopReason
}

// checkCompatible returns head's schema in Delta's terms, or why the log must stop.
func (l *Log) checkCompatible(head *snapshot.Snapshot, mapped bool, touched []snapshot.FileID) (*schema, error) {
	if !head.Properties.PublishDelta {
		return nil, errors.New("the property publish_delta is false")
	}
	translated, err := translate(head.Schema, mapped)
	if err != nil {
		return nil, err
	}
	outdated := head.Schema.Outdated()
	files := head.Files()
	// While the columns stay the same, the files that passed before need no second check.
	if known := l.latest.table; known != nil && known != head && known.Schema.SameColumns(head.Schema) {
		files = func(yield func(*snapshot.File) bool) {
			for _, id := range touched {
				if file := head.File(id); file != nil && !yield(file) {
					return
				}
			}
		}
	}
	for file := range files {
		for _, entry := range file.Compatibility {
			if at, present := head.Schema.Index(entry.Column); present && entry.BeyondMicros {
				return nil, fmt.Errorf("column %q has values that Delta Lake cannot hold: it counts time in 64 bits of microseconds; "+
					"update or delete those rows, and optimize with purge",
					head.Schema.Names()[at])
			}
		}
		// DuckDB rounds a filter's literal to the type in the file, and Spark refuses most other kinds.
		if name, found := outdated(file); found {
			return nil, fmt.Errorf("column %q was widened, adopted a type or replaced a struct's fields, "+
				"and not every reader can be trusted with files of its older type: optimize with purge rewrites them", name)
		}
	}
	return translated, nil
}
