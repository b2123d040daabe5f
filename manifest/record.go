package manifest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/fxamacker/cbor/v2"

	"flightd/internal/fault"
)

// A record is its format version (one byte), its whole length (eight), the CRC-32C of its
// body (four) and a CBOR body. One longer than pieceBytes is stored in pieces.
const (
	formatVersion = 3
	headerBytes   = 13
	pieceBytes    = 256 << 10
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	// Strings are stored as bytes, since partition keys are not UTF-8.
	encoding, _ = cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	decoding, _ = cbor.DecOptions{
		ByteStringToString:  cbor.ByteStringToStringAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
		MaxArrayElements:    math.MaxInt32,
		MaxMapPairs:         math.MaxInt32,
	}.DecMode()
)

func encode(value any) ([]byte, error) {
	body, err := encoding.Marshal(value)
	if err != nil {
		return nil, err
	}
	record := append(make([]byte, 0, headerBytes+len(body)), formatVersion)
	record = binary.BigEndian.AppendUint64(record, uint64(headerBytes+len(body)))
	record = binary.BigEndian.AppendUint32(record, crc32.Checksum(body, castagnoli))
	return append(record, body...), nil
}

func decode(record []byte, value any) error {
	if len(record) > 0 && record[0] > formatVersion {
		return fmt.Errorf("it has format %d, and this flightd reads formats up to %d: upgrade flightd", record[0], formatVersion)
	}
	if len(record) < headerBytes || binary.BigEndian.Uint32(record[9:]) != crc32.Checksum(record[headerBytes:], castagnoli) {
		return fault.Corrupt("its checksum is wrong")
	}
	if err := decoding.Unmarshal(record[headerBytes:], value); err != nil {
		return fault.Corrupt("%w", err)
	}
	return nil
}

func pieceKey(key []byte, piece int) []byte {
	if piece == 0 {
		return key
	}
	return fmt.Appendf(slices.Clip(key), "/%08x", piece)
}

// entries returns the changes that store value under key, and the record's size.
func entries(key []byte, value any) (pieces []mutation, size int64, err error) {
	record, err := encode(value)
	for piece := range slices.Chunk(record, pieceBytes) {
		pieces = append(pieces, mutation{Key: pieceKey(key, len(pieces)), Value: piece})
	}
	return pieces, int64(len(record)), err
}

// get decodes the record under key. The error for a missing one is both fault.ErrCorrupt and
// badger.ErrKeyNotFound.
func get(txn *badger.Txn, key []byte, value any) error {
	_, err := getSized(txn, key, value)
	return err
}

func getSized(txn *badger.Txn, key []byte, value any) (int64, error) {
	var record []byte
	for piece := 0; piece == 0 || continues(record, piece); piece++ {
		item, err := txn.Get(pieceKey(key, piece))
		if errors.Is(err, badger.ErrKeyNotFound) {
			return 0, fault.Corrupt("manifest record %s: %w", key, err)
		} else if err != nil {
			return 0, err
		}
		if err := item.Value(func(bytes []byte) error {
			record = append(record, bytes...)
			return nil
		}); err != nil {
			return 0, err
		}
	}
	if err := decode(record, value); err != nil {
		return 0, fmt.Errorf("manifest record %s: %w", key, err)
	}
	return int64(len(record)), nil
}

// continues reports whether more follows the first pieces of a record.
func continues(record []byte, pieces int) bool {
	return len(record) == pieces*pieceBytes && uint64(len(record)) < binary.BigEndian.Uint64(record[1:])
}
