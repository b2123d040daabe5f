package input

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
)

// readFooter leaves out the logical types that are newer than arrow-go, which would panic on them.
// Such a column is read as its physical type, as the format asks.
func readFooter(whole *io.SectionReader) (*metadata.FileMetaData, error) {
	var tail [8]byte
	if _, err := whole.ReadAt(tail[:], whole.Size()-8); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	if string(tail[4:]) != parquetMagic || size > whole.Size()-8 {
		return nil, errors.New("it does not end in a Parquet footer")
	}
	buffer, ctx := thrift.NewTMemoryBuffer(), context.Background()
	if _, err := buffer.ReadFrom(io.NewSectionReader(whole, whole.Size()-8-size, size)); err != nil {
		return nil, err
	}
	protocol, footer := thrift.NewTCompactProtocolConf(buffer, nil), newOf(metadata.FileMetaData{}.FileMetaData)
	if err := footer.Read(ctx, protocol); err != nil {
		return nil, err
	} else if footer.IsSetEncryptionAlgorithm() {
		return nil, errors.New("its columns are encrypted")
	}
	for _, node := range footer.Schema {
		if node.LogicalType != nil && node.LogicalType.CountSetFieldsLogicalType() == 0 {
			node.LogicalType = nil
		}
	}
	footer.ColumnOrders = nil // They may be of a newer kind too, and only statistics need them.
	buffer.Reset()
	if err := footer.Write(ctx, protocol); err != nil {
		return nil, err
	}
	return metadata.NewFileMetaData(buffer.Bytes(), nil)
}

// newOf makes a value of a type that arrow-go does not export.
func newOf[T any](*T) *T { return new(T) }

// registerCodecs changes arrow-go's for the whole process, which is a client's and never a server's.
var registerCodecs = sync.OnceFunc(func() {
	lz4, _ := compress.GetCodec(compress.Codecs.Lz4Raw)
	compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{lz4})
	for _, kind := range []compress.Compression{compress.Codecs.Snappy, compress.Codecs.Gzip, compress.Codecs.Brotli} {
		codec, _ := compress.GetCodec(kind)
		compress.RegisterCodec(kind, emptyAllowed{codec})
	}
})

// emptyAllowed takes no bytes for no values, as parquet-java writes a version 2 page of nulls.
type emptyAllowed struct{ compress.Codec }

func (c emptyAllowed) Decode(dst, src []byte) []byte {
	if len(src) == 0 {
		return nil
	}
	return c.Codec.Decode(dst, src)
}

// hadoopLZ4 reads LZ4 blocks that each follow their two sizes, decoded and encoded. Old versions
// of parquet-cpp wrote one bare block under the same name.
type hadoopLZ4 struct{ compress.Codec }

func (c hadoopLZ4) Decode(dst, src []byte) []byte {
	in, out := src, dst
	for len(in) >= 8 {
		decoded, encoded := int(binary.BigEndian.Uint32(in)), int(binary.BigEndian.Uint32(in[4:]))
		if decoded > len(out) || encoded > len(in)-8 {
			break
		}
		if block, err := compress.Decode(c.Codec, out[:decoded], in[8:8+encoded]); err != nil || len(block) != decoded {
			break
		}
		in, out = in[8+encoded:], out[decoded:]
	}
	if len(in) > 0 {
		return c.Codec.Decode(dst, src)
	}
	return dst[:len(dst)-len(out)]
}
