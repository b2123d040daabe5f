package ipccheck

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/stretchr/testify/require"
)

type (
	builder struct{ *flatbuffers.Builder }
	offset  = flatbuffers.UOffsetT
	// slots holds offsets, bytes and int64s.
	slots map[int]any
)

func (b builder) table(fields slots) offset {
	b.StartObject(7)
	for slot, value := range fields {
		switch value := value.(type) {
		case offset:
			b.PrependUOffsetTSlot(slot, value, 0)
		case byte:
			b.PrependByteSlot(slot, value, 0)
		case int64:
			b.PrependInt64Slot(slot, value, 0)
		}
	}
	return b.EndObject()
}

// repeated is a vector whose items are all the same table.
func (b builder) repeated(table offset, count int) offset {
	b.StartVector(4, count, 4)
	for range count {
		b.PrependUOffsetT(table)
	}
	return b.EndVector(count)
}

// numbers is a vector that claims count items.
func (b builder) numbers(count int, values ...int64) offset {
	b.StartVector(8, len(values), 8)
	for i := range values {
		b.PrependInt64(values[len(values)-1-i])
	}
	return b.EndVector(count)
}

func header(kind ipc.MessageType, content func(builder) slots) []byte {
	b := builder{flatbuffers.NewBuilder(0)}
	b.Finish(b.table(slots{messageType: byte(kind), messageHeader: b.table(content(b))}))
	return b.FinishedBytes()
}

func tree(width, depth int) func(builder) slots {
	return func(b builder) slots {
		fields := b.repeated(0, 0)
		for range depth {
			fields = b.repeated(b.table(slots{fieldChildren: fields}), width)
		}
		return slots{schemaFields: fields}
	}
}

func TestSchemasThatStandForFarMoreThanTheirSize(t *testing.T) {
	for cause, schema := range map[string]func(builder) slots{
		"65536 columns":         tree(2, 60),
		"levels deep":           tree(1, 1000),
		"points outside itself": func(b builder) slots { return slots{schemaMetadata: b.numbers(1 << 30)} },
		"names and metadata": func(b builder) slots {
			return slots{schemaFields: b.repeated(b.table(slots{fieldName: b.CreateString(strings.Repeat("n", 1<<16))}), 1<<10)}
		},
		"metadata of an Arrow message": func(b builder) slots {
			return slots{schemaFields: b.repeated(b.table(slots{fieldMetadata: b.repeated(b.table(nil), 1<<10)}), 1<<10)}
		},
	} {
		_, err := new(Stream).Check(header(ipc.MessageSchema, schema), 0)
		require.ErrorContains(t, err, cause)
	}
}

func TestAStoredSchemaMayBeLargerThanASentOne(t *testing.T) {
	fields := slices.Repeat([]arrow.Field{{Type: arrow.Null}}, maxFields+1)
	stream := flight.SerializeSchema(arrow.NewSchema(fields, nil), memory.DefaultAllocator)
	_, err := ReadSchema(stream)
	require.ErrorContains(t, err, "65536 columns")
	reader, err := OpenStored(stream)
	require.NoError(t, err)
	require.Equal(t, len(fields), reader.Schema().NumFields())
}

func TestBatchesThatClaimMoreThanTheyHave(t *testing.T) {
	var s Stream
	_, err := s.Check(header(ipc.MessageSchema, func(b builder) slots {
		return slots{schemaFields: b.repeated(b.table(slots{fieldTypeTag: byte(utf8ViewTag)}), 2)}
	}), 0)
	require.NoError(t, err)
	for cause, batch := range map[string]func(builder) slots{
		"a batch may have":     func(builder) slots { return slots{batchRows: int64(1 << 40)} },
		"larger than its body": func(b builder) slots { return slots{batchBuffers: b.numbers(2, 0, 64, 0, 64)} },
		"lacks a count":        func(b builder) slots { return slots{batchVariadicCounts: b.numbers(1, 0, 1<<33)} },
		"claims more buffers":  func(b builder) slots { return slots{batchVariadicCounts: b.numbers(2, 0, 1<<33)} },
	} {
		_, err := s.Check(header(ipc.MessageRecordBatch, batch), 64)
		require.ErrorContains(t, err, cause)
	}
}
