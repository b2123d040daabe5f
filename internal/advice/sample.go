package advice

import (
	"context"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/scan"
)

const (
	sampleRows = 1 << 16
	// A trial holds the sample about sampleCopies times, and codeBytes more for each value.
	sampleCopies = 3
	codeBytes    = 24
)

// Sample reads the filtered columns, and keeps one row at random from each of some even stretches of the table. It
// keeps fewer where memory is short.
func (m *Model) Sample(ctx context.Context) error {
	var keys []column.Column
	query := scan.Query{ReadOnce: true}
	for _, leaf := range m.learning.Demand.Columns {
		key, _ := column.Of(m.table.Schema.Fields(), leaf)
		at, _ := m.table.Schema.Index(leaf.Column)
		keys, query.Fields = append(keys, key), append(query.Fields, m.table.Schema.Fields()[at])
	}
	random, stride := rand.New(rand.NewPCG(1, 1)), m.table.Totals.LiveRows/sampleRows+1
	var parts []vec.Batch
	var start, next int64
	err := m.env.Scanner.RunByFile(ctx, m.table.Files(), query, func(file *snapshot.File, b vec.Batch) error {
		var picked []int32
		for ; next < int64(b.Rows); next = start + random.Int64N(stride) {
			picked, start, m.sampledFrom = append(picked, int32(next)), start+stride, append(m.sampledFrom, file.ID)
		}
		if start, next = start-int64(b.Rows), next-int64(b.Rows); picked == nil {
			return nil
		}
		part := vec.Batch{Rows: len(picked), Columns: make([]arrow.Array, len(keys))}
		for k, key := range keys {
			part.Columns[k] = vec.Take(vec.Child(b.Columns[k], key.Path), picked)
		}
		for parts = append(parts, part); !m.memory.GrowOrSpill(workingBytes(part)) && len(m.sampledFrom) > 1; stride *= 2 {
			part = m.everyOther(vec.ConcatBatches(parts))
			parts = []vec.Batch{part}
			m.memory.Adjust(m.presentBytes - m.memory.Held())
		}
		return nil
	})
	if err != nil {
		return err
	}
	m.sample, m.sampled = vec.ConcatBatches(parts), map[snapshot.FileID][]int32{}
	for row, file := range m.sampledFrom {
		m.sampled[file] = append(m.sampled[file], int32(row))
	}
	return nil
}

func workingBytes(sample vec.Batch) int64 {
	return sampleCopies*sample.Bytes() + codeBytes*int64(sample.Rows*(len(sample.Columns)+1))
}

// everyOther drops half of the sample so far.
func (m *Model) everyOther(sample vec.Batch) vec.Batch {
	var rows []int32
	for row := 0; row < sample.Rows; row += 2 {
		rows, m.sampledFrom[row/2] = append(rows, int32(row)), m.sampledFrom[row]
	}
	m.sampledFrom = m.sampledFrom[:len(rows)]
	return sample.Take(rows)
}
