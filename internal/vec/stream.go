package vec

import (
	"github.com/apache/arrow-go/v18/arrow"
)

// Stream is record batches of one schema, to be read once.
type Stream struct {
	Schema *arrow.Schema
	// Each passes on every batch. It fails unless the stream ends whole.
	Each func(yield func(arrow.RecordBatch) error) error
}

// NoRows returns a stream that has only a schema.
func NoRows(schema *arrow.Schema) Stream {
	return Stream{Schema: schema, Each: func(func(arrow.RecordBatch) error) error { return nil }}
}
