package datafile

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// The index is a value in the footer's key-value metadata, which Parquet puts after the bulk of
// the footer. So the file's tail, from that value on, is all that Open reads:
//
//	version ":" head checksum ":" base64 of the index ";" rest of the footer, its length, magic
//
// The head is what lies outside both the chunks and the tail: the opening magic and the bulk of
// the footer. Only other readers and Verify use it.
const (
	magic         = "PAR1"
	indexKey      = "flightd.index"
	formatVersion = 1
)

func headChecksum(opening, bulk []byte) string {
	return fmt.Sprintf("%08x", crc32.Update(checksum(opening), castagnoli, bulk))
}

// buildFooter returns all that follows the last chunk, and the description of its tail.
func buildFooter(builder *metadata.FileMetaDataBuilder, x *index) ([]byte, snapshot.Footer, error) {
	data, err := x.marshal()
	if err != nil {
		return nil, snapshot.Footer{}, err
	}
	version := strconv.Itoa(formatVersion) + ":"
	value := version + headChecksum(nil, nil) + ":" + base64.StdEncoding.EncodeToString(data) + ";"
	if err := builder.AppendKeyValueMetadata(indexKey, value); err != nil {
		return nil, snapshot.Footer{}, err
	}
	described, err := builder.Finish()
	if err != nil {
		return nil, snapshot.Footer{}, err
	}
	for _, group := range described.RowGroups {
		group.Ordinal = nil // It is optional, and has only 16 bits.
	}
	var out bytes.Buffer
	if _, err := described.WriteTo(&out, nil); err != nil {
		return nil, snapshot.Footer{}, err
	}
	footer := append(binary.LittleEndian.AppendUint32(out.Bytes(), uint32(out.Len())), magic...)
	at := bytes.LastIndex(footer, []byte(value))
	bulk, tail := footer[:at], footer[at:]
	copy(tail[len(version):], headChecksum([]byte(magic), bulk))
	return footer, snapshot.Footer{Bytes: int64(len(tail)), Checksum: checksum(tail)}, nil
}

// parseTail reads the index from a tail that has passed its checksum.
func (r *Reader) parseTail(tail []byte, scratch *[]byte) (err error) {
	value, _, _ := bytes.Cut(tail, []byte(";"))
	version, value, _ := bytes.Cut(value, []byte(":"))
	if string(version) != strconv.Itoa(formatVersion) {
		return fault.Invalid("data file %s has format version %.10s, and this flightd reads version %d: upgrade flightd",
			r.path, version, formatVersion)
	}
	head, encoded, _ := bytes.Cut(value, []byte(":"))
	r.head = string(head)
	if *scratch, err = base64.StdEncoding.AppendDecode((*scratch)[:0], encoded); err == nil {
		err = r.index.unmarshal(*scratch)
	}
	if err != nil {
		return r.damaged("its index", "cannot be parsed: "+err.Error())
	}
	return nil
}
