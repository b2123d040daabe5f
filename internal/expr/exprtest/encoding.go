package exprtest

import (
	"math/big"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Encoded returns a batch in random encodings. A dictionary also has entries that no row has.
func Encoded(rng *rand.Rand, b vec.Batch) vec.Columns {
	columns := vec.ColumnsOf(b)
	for i, a := range b.Columns {
		if form := rng.IntN(3); form == 0 && value.Orderable(a.DataType()) {
			columns.Columns[i] = dictionary(rng, a)
		} else if form == 1 && stepOf(a.DataType()) != nil {
			columns.Columns[i] = narrow(a)
		}
	}
	return columns
}

func dictionary(rng *rand.Rand, a arrow.Array) vec.Column {
	all := vec.Concat([]arrow.Array{a, testgen.Array(rng, a.DataType(), 2)})
	ids, codes := vec.ValueSet{}, make([]uint16, a.Len())
	entries := vec.Take(all, ids.Add(all.Data(), all.Len()))
	found, _ := ids.Find(a.Data())
	for row, id := range found {
		codes[row] = uint16(max(id, 0))
	}
	return vec.Column{Type: a.DataType(), Values: vec.NewFixed(arrow.PrimitiveTypes.Uint16, validity(a), codes), Entries: entries}
}

// narrow leaves a plain unless its integers fit a smaller width.
func narrow(a arrow.Array) vec.Column {
	c, ints, bits := vec.ColumnOf(a), make([]int64, a.Len()), 0
	for row, cell := range Cells(a) {
		if cell != nil {
			n := new(big.Rat).Quo(cell.(*big.Rat), stepOf(c.Type)).Num()
			ints[row], bits = n.Int64(), max(bits, n.BitLen()+1)
		}
	}
	switch n, width := arrow.PrimitiveTypes, vec.Width(c.Type); {
	case bits <= 8 && width > 1:
		c.Values = vec.NewFixed(n.Int8, validity(a), vec.Convert[int8](ints))
	case bits <= 16 && width > 2:
		c.Values = vec.NewFixed(n.Int16, validity(a), vec.Convert[int16](ints))
	case bits <= 32 && width > 4:
		c.Values = vec.NewFixed(n.Int32, validity(a), vec.Convert[int32](ints))
	case bits <= 64 && width > 8:
		c.Values = vec.NewFixed(n.Int64, validity(a), ints)
	}
	return c
}

func validity(a arrow.Array) []byte {
	valid := vec.NewBitmap(a.Len())
	for row := range a.Len() {
		bitutil.SetBitTo(valid, row, a.IsValid(row))
	}
	return valid
}
