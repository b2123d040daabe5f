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
