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

// Recyclable is a batch whose memory its source can use again. A consumer that does not know of this, or that gets
// another batch made from it, leaves the memory to the garbage collector.
type Recyclable struct {
	arrow.RecordBatch
	// Memory is what the batch was read from. Its arrays may be parts of it.
	Memory  []byte
	Recycle func()
}

// Recycle tells a batch's source that nothing uses its memory any more, not even an array that was cast or sliced from
// it. Only the stream's last consumer may call it, and only once.
func Recycle(record arrow.RecordBatch) {
	if r, ok := record.(Recyclable); ok {
		r.Recycle()
	}
}
