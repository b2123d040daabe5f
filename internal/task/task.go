// Package task holds what all work on other machines shares: how a task and its report travel, and
// how the server checks the files in a report.
package task

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/parallel"
	"flightd/internal/snapshot"
	"flightd/internal/store"
)

// format must rise with any change to the types that tasks and reports encode, or to how shards divide a bin's rows.
const format = 4

// footerReads is how many footers are fetched at once.
const footerReads = 16

// Encoding and Decoding are the CBOR of tasks. A string may hold any bytes.
var (
	Encoding, _ = cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	Decoding, _ = cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed, FieldNameByteString: cbor.FieldNameByteStringAllowed,
		MaxArrayElements: math.MaxInt32,
	}.DecMode()
)

// Encode returns a task or a report as Decode takes it.
func Encode(value any) ([]byte, error) {
	data, err := Encoding.Marshal(value)
	return append([]byte{format}, data...), err
}

// Decode refuses what another version of flightd encoded. It calls the value what.
func Decode(what string, data []byte, value any) (err error) {
	defer fault.Recover(&err)
	if len(data) == 0 || data[0] != format {
		return fault.Invalid("the %s has another format; give the executors the server's version of flightd", what)
	}
	if err := Decoding.Unmarshal(data[1:], value); err != nil {
		return fault.Invalid("the %s is damaged: %v", what, err)
	}
	return nil
}

// CheckFiles checks that a report's files have ids that their attempt was issued, that each is as planned,
// and that its footer in the store agrees. It reads no rows.
func CheckFiles(ctx context.Context, st store.Store, table snapshot.TableID, issued map[snapshot.FileID]bool, files []*snapshot.File,
	planned func(*snapshot.File) bool,
) error {
	unused := maps.Clone(issued)
	for _, f := range files {
		if f == nil || !unused[f.ID] || f.Table != table {
			return fault.Invalid("the report names a file that its attempt was not given")
		}
		if f.Rows <= 0 || f.Deleted != nil || f.Stats == nil || !planned(f) {
			return fault.Invalid("the report's file %s does not follow the plan", f.Path())
		}
		delete(unused, f.ID)
	}
	return parallel.Each(ctx, footerReads, slices.Values(files), func(ctx context.Context, f *snapshot.File) error {
		err := datafile.VerifyFooter(ctx, st, f)
		if errors.Is(err, fault.ErrCorrupt) { // No table holds the file, so no data is lost.
			return fault.Invalid("file %s is not as its task reports; the executors must write to the server's own store", f.Path())
		}
		return err
	})
}
