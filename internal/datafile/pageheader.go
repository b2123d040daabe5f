package datafile

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/parquet"
)

// pageKind is a type of page, and the number of the field in Parquet's PageHeader that describes it further.
type pageKind struct{ number, field int }

var dataPage, dictionaryPage = pageKind{0, 5}, pageKind{2, 7}

// appendPageHeader appends a PageHeader in Thrift's compact protocol. arrow-go makes one only through a page writer,
// which costs more than encoding a small chunk, and compresses dictionaries slowly.
//
// A field starts with a byte that has its type, and above that how much its number exceeds the one before.
func appendPageHeader(dst []byte, kind pageKind, plainBytes, storedBytes, values int, encoding parquet.Encoding) []byte {
	const typeInt32, typeStruct, end = 5, 12, 0
	integers := func(fields ...int) {
		for _, v := range fields {
			dst = binary.AppendVarint(append(dst, 1<<4|typeInt32), int64(v))
		}
	}
	integers(kind.number, plainBytes, storedBytes)
	dst = append(dst, byte(kind.field-3)<<4|typeStruct)
	if integers(values, int(encoding)); kind == dataPage {
		integers(int(parquet.Encodings.RLE), int(parquet.Encodings.RLE)) // Of the two kinds of levels.
	}
	return append(dst, end, end)
}
