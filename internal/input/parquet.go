package input

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	pqfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"flightd/internal/conform"
)

const maxBatchRows = 64 << 10

// parquetRows reads one row group at a time, and checks its number of rows against the footer.
type parquetRows struct {
	schema  *arrow.Schema
	file    *pqarrow.FileReader
	batches pqarrow.RecordReader
	// groups counts the row groups opened so far, and left the unread rows of the last.
	groups int
	left   int64
}

func openParquet(whole *io.SectionReader) (*decoder, error) {
	// Without a buffered stream, every column of a row group would be in memory at once.
	properties := parquet.NewReaderProperties(allocator)
	properties.BufferedStreamEnabled = true
	registerCodecs()
	footer, err := readFooter(whole)
	if err != nil {
		return nil, err
	}
	footer.SetSourceFileSize(whole.Size())
	raw, err := pqfile.NewParquetReader(whole, pqfile.WithReadProps(properties), pqfile.WithMetadata(footer))
	if err != nil {
		return nil, err
	}
	if err := checkLists(footer.Schema.Root()); err != nil {
		return nil, err
	}
	stored, err := takeStoredSchema(footer)
	if err != nil {
		return nil, err
	}
	manifest, err := pqarrow.NewSchemaManifest(footer.Schema, nil, nil)
	if err != nil {
		return nil, err
	}
	types := &parquetTypes{footer: footer}
	p := &parquetRows{schema: types.schema(manifest.Fields, stored)}
	p.file, err = pqarrow.NewFileReader(raw, types.reading, allocator)
	return &decoder{p.schema, p.next}, err
}

// labelled gives a batch the durations and time zones that pqarrow does not know of.
func (p *parquetRows) labelled(record arrow.RecordBatch) arrow.RecordBatch {
	fields, columns := record.Schema().Fields(), make([]arrow.Array, record.NumCols())
	for i, column := range record.Columns() {
		columns[i] = conform.Relabel(column, p.schema.Field(i).Type)
		fields[i].Type = columns[i].DataType()
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, record.NumRows())
}

func (p *parquetRows) next() (_ arrow.RecordBatch, err error) {
	for {
		if p.batches != nil {
			if p.batches.Next() {
				p.left -= p.batches.RecordBatch().NumRows()
				return p.labelled(p.batches.RecordBatch()), nil
			} else if err := p.batches.Err(); err != nil {
				return nil, eofAsTruncation(err)
			}
			p.batches.Release()
			p.batches = nil
		}
		footer := p.file.ParquetReader().MetaData()
		if p.left != 0 {
			want := footer.RowGroup(p.groups - 1).NumRows()
			return nil, fmt.Errorf("row group %d gave %d of its %d rows", p.groups-1, want-p.left, want)
		} else if p.groups == footer.NumRowGroups() {
			return nil, io.EOF
		}
		group := footer.RowGroup(p.groups)
		p.groups++
		if p.left = group.NumRows(); p.left == 0 {
			continue
		}
		p.file.Props.BatchSize = min(maxBatchRows, 1+messageBytes/(1+group.TotalByteSize()/p.left))
		if p.batches, err = p.file.GetRecordReader(context.Background(), nil, []int{p.groups - 1}); err != nil {
			return nil, eofAsTruncation(err)
		}
	}
}
