package rewrite

import (
	"context"
	"math"
	"slices"

	"flightd/internal/datafile"
	"flightd/internal/store"
	"flightd/internal/vec"
)

const (
	// A file under tinyFileBytes, decoded, is largely overhead, so its size says little of its rows.
	tinyFileBytes = 256 << 10
	// The sample of tiny files ends at one row group, or at one of these limits.
	maxSampleFiles = 256
	maxSampleBytes = 1 << 20
)

func (in input) tiny() bool { return in.PlainBytes < tinyFileBytes }

// countFiles estimates how many files of the target size the inputs' live rows make. It depends on
// the inputs alone. Rows differ in size, so an output still ends each file by its real size.
func (rw *rewriter) countFiles(ctx context.Context, inputs []input) (int, error) {
	if rw.bin.Bytes() < rw.bin.TargetBytes {
		return 1, nil
	}
	bytes, err := rw.estimateTinyFiles(ctx, slices.DeleteFunc(slices.Clone(inputs), func(in input) bool { return !in.tiny() }))
	if err != nil {
		return 0, err
	}
	for in, err := range rw.open(slices.DeleteFunc(slices.Clone(inputs), input.tiny)) {
		if err != nil {
			return 0, err
		}
		for i, g := range in.reader.Groups() {
			bytes += float64(in.reader.StoredBytes(i, rw.schema.Fields())) * float64(in.liveCount(g)) / float64(g.Rows)
		}
	}
	return int(max(1, math.Round(bytes/float64(rw.bin.TargetBytes)))), nil
}

// estimateTinyFiles returns about the size that these files' rows have in full row groups. It
// encodes some of the files together, and scales the result by decoded size.
func (rw *rewriter) estimateTinyFiles(ctx context.Context, inputs []input) (float64, error) {
	var batches []vec.Batch
	var rows, sampledBytes int64
	seen := map[int]bool{}
	for n := 0; n < maxSampleFiles && len(seen) < len(inputs) && rows < int64(rw.bin.GroupRows) && sampledBytes < maxSampleBytes; n++ {
		// The fractions of multiples of the golden ratio are spread evenly, however many are taken.
		_, place := math.Modf((float64(n) + 0.5) * math.Phi)
		i := int(place * float64(len(inputs)))
		if seen[i] {
			continue
		}
		seen[i], rows, sampledBytes = true, rows+inputs[i].LiveRows(), sampledBytes+inputs[i].liveBytes()
		for l := range rw.groups(inputs[i:i+1], reading{fields: rw.schema.Fields()}) {
			b, err := l.get(ctx, nil)
			if err != nil {
				return 0, err
			}
			if b.Rows > 0 {
				batches = concatTiny(append(batches, withoutIDs(b)))
			}
		}
	}
	if sampledBytes == 0 {
		return 0, nil
	}
	w, err := datafile.Create(ctx, discard{}, 0, 0, rw.schema.Columns)
	if err != nil {
		return 0, err
	}
	defer w.Abort()
	err = w.WriteGroup(vec.ConcatBatches(batches))
	return float64(w.Bytes()) * float64(sum(inputs, input.liveBytes)) / float64(sampledBytes), err
}

// discard is a store that drops what is written to it, and does nothing else.
type discard struct{ store.Store }

func (discard) Create(context.Context, string) (store.Writer, error) { return discard{}, nil }
func (discard) Write(p []byte) (int, error)                          { return len(p), nil }
func (discard) Finish() error                                        { return nil }
func (discard) Abort()                                               {}
