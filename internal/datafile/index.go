package datafile

import (
	"encoding/binary"
	"hash/crc32"

	"flightd/internal/column"
	"flightd/internal/value"
	"flightd/skip"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// form is what flightd reads of a chunk. The numbers are stored, so they never change.
type form uint8

const (
	// plainPages and snappyPages are one data page, perhaps after a dictionary page.
	plainPages form = iota
	snappyPages
	// embeddedFile is a nested column: see embed.
	embeddedFile
	// exactCopy is an embedded file of Arrow's own bytes. It follows the pages that other
	// readers see, where those cannot hold the values exactly.
	exactCopy
)

// chunk is the bytes of one top-level column in one row group.
// INVARIANT: chunks follow one another with no gaps, from the opening magic to the footer.
type chunk struct {
	offset         int64
	size, checksum uint32
	// plainBytes is the size when decoded, if the index has sizes.
	plainBytes int64
	// These count from offset, and leave out page headers. The body, which is the data page or
	// the embedded file, runs to the chunk's end.
	entriesFrom, entriesTo, body uint32

	form     form
	encoding uint8 // the data page's parquet.Encoding
}

func (c *chunk) end() int64 { return c.offset + int64(c.size) }

// Group describes one row group.
type Group struct {
	FirstRow, Rows int64
	Stats          *skip.Stats
}

// index is all that flightd needs to know of a file.
type index struct {
	// fields are the columns as they were written. They have no names.
	fields []column.Field
	groups []Group
	// chunks has a row for each group, and a column for each field.
	chunks []chunk
	// hasSizes is false for a file whose index ends before the decoded sizes.
	hasSizes bool
}

func (x *index) chunk(group, column int) *chunk { return &x.chunks[group*len(x.fields)+column] }

// end returns the offset that follows the last chunk.
func (x *index) end() int64 {
	if len(x.chunks) == 0 {
		return int64(len(magic))
	}
	return x.chunks[len(x.chunks)-1].end()
}

func (x *index) rows() int64 {
	if len(x.groups) == 0 {
		return 0
	}
	last := x.groups[len(x.groups)-1]
	return last.FirstRow + last.Rows
}

func (x *index) addGroup(stats *skip.Stats) {
	x.groups = append(x.groups, Group{FirstRow: x.rows(), Rows: stats.Rows, Stats: stats})
}

func (x *index) addChunk(c chunk) {
	c.offset = x.end()
	x.chunks = append(x.chunks, c)
}

// minSumRows is the size of file from which the manifest has its sums. They would add a third to the entry of a smaller
// one, whose rows take little time to read.
const minSumRows = 1024

// stats returns the statistics of the whole file.
func (x *index) stats() *skip.Stats {
	parts := make([]*skip.Stats, len(x.groups))
	for i, group := range x.groups {
		parts[i] = group.Stats
	}
	stats := skip.Merge(parts)
	if stats.Rows < minSumRows {
		for i := range stats.Columns {
			stats.Columns[i].Sum = value.Value{}
		}
	}
	return stats
}

func (x *index) marshal() ([]byte, error) {
	data := appendUints(nil, len(x.fields), len(x.groups))
	for _, field := range x.fields {
		data = appendType(appendUints(data, int(field.ID)), field.Type)
	}
	for g, group := range x.groups {
		stats, err := group.Stats.MarshalBinary()
		if err != nil {
			return nil, err
		}
		data = appendSized(data, stats)
		for column := range x.fields {
			c := x.chunk(g, column)
			data = binary.LittleEndian.AppendUint32(data, c.checksum)
			data = appendUints(data, int(c.size), int(c.entriesFrom), int(c.entriesTo), int(c.body), int(c.form), int(c.encoding))
		}
	}
	for _, c := range x.chunks {
		data = appendUints(data, int(c.plainBytes))
	}
	for i, field := range x.fields {
		if field.Lineage != nil {
			data = appendLineage(appendUints(data, i), field.Lineage)
		}
	}
	return data, nil
}

// unmarshal keeps no reference to data.
func (x *index) unmarshal(data []byte) error {
	src := &cursor{data}
	x.fields = make([]column.Field, src.uint())
	stats := make([]skip.Stats, src.uint())
	x.groups, x.chunks = make([]Group, 0, len(stats)), make([]chunk, 0, len(stats)*len(x.fields))
	for i := range x.fields {
		x.fields[i] = column.Field{ID: int32(src.uint()), Type: readType(src)}
	}
	for g := range stats {
		if err := stats[g].UnmarshalBinary(src.sized()); err != nil {
			return err
		}
		x.addGroup(&stats[g])
		for range x.fields {
			x.addChunk(chunk{
				checksum: src.uint32(), size: uint32(src.uint()),
				entriesFrom: uint32(src.uint()), entriesTo: uint32(src.uint()), body: uint32(src.uint()),
				form: form(src.uint()), encoding: uint8(src.uint()),
			})
		}
	}
	if x.hasSizes = len(src.rest) > 0; x.hasSizes {
		for i := range x.chunks {
			x.chunks[i].plainBytes = int64(src.uint())
		}
	}
	for len(src.rest) > 0 {
		field := &x.fields[src.uint()]
		field.Lineage = readLineage(src)
	}
	return nil
}
