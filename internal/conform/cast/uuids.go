package cast

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"flightd/internal/value"
	"flightd/internal/vec"
)

const uuidBytes, uuidTextBytes = 16, 36

func parseUUIDs(d arrow.ArrayData) ([]byte, error) {
	text, valid, out := vec.StringsOf(d), vec.Validity(d), make([]byte, uuidBytes*d.Len())
	for row := range d.Len() {
		if !valid.Has(row) {
			continue
		}
		id, ok := value.ParseUUID(text.At(row))
		if !ok {
			return nil, refuse(row, "%s is not a UUID; %s", quote(text.At(row)), value.UUIDForm)
		}
		copy(out[uuidBytes*row:], id[:])
	}
	return out, nil
}

func formatUUIDs(d arrow.ArrayData, memory *MemoryLimit) (arrow.ArrayData, error) {
	n := d.Len()
	if err := memory.Add(uuidTextBytes * int64(n)); err != nil {
		return nil, err
	}
	ids, offsets, text := vec.FixedBytes(d), make([]int32, n+1), make([]byte, 0, uuidTextBytes*n)
	for row := range n {
		text = append(text, uuid.UUID(ids[uuidBytes*row:]).String()...)
		offsets[row+1] = int32(len(text))
	}
	return vec.NewData(arrow.BinaryTypes.String, n, vec.Validity(d).Aligned(n), [][]byte{vec.Raw(offsets), text}), nil
}
