package rewrite

import (
	"context"
	"math"
	"sort"

	"flightd/internal/datafile"
	"flightd/internal/store"
	"flightd/internal/vec"
)

const (
	// A trial takes its rows from at least minTrialSpots places, and tries at most maxTrialSpots.
	minTrialSpots = 8
	maxTrialSpots = 256
)

// countFiles returns how many files of the target size the bin's rows make. The inputs' sizes
// would mislead where they are tiny or hold dropped columns, so it encodes one row group on trial.
func (j *job) countFiles(ctx context.Context) (int, error) {
	rows := j.bin.Rows()
	if j.bin.Bytes() < j.bin.TargetBytes {
		return 1, nil
	}
	trial, err := j.trialRows(ctx)
	if err != nil {
		return 0, err
	}
	bytes := float64(j.bin.Bytes()) * float64(rows) / float64(j.inputRows())
	if trial.Rows > 0 {
		w, err := datafile.Create(ctx, nowhere{}, 0, 0, j.schema.Columns)
		if err != nil {
			return 0, err
		}
		defer w.Abort()
		if err := w.WriteGroup(withoutIDs(trial)); err != nil {
			return 0, err
		}
		bytes = float64(w.Bytes()) / float64(trial.Rows) * float64(rows)
	}
	return int(min(max(1, math.Round(bytes/float64(j.bin.TargetBytes))), float64(rows))), nil
}

func (j *job) inputRows() uint64 {
	last := j.result.inputs[len(j.result.inputs)-1]
	return last.firstID + uint64(last.Rows)
}

// trialRows returns about a row group's worth of rows from all over the bin.
func (j *job) trialRows(ctx context.Context) (vec.Batch, error) {
	inputs := j.result.inputs
	var parts []vec.Batch
	rows, seen := 0, map[uint64]bool{}
	var bytes int64
	var arena vec.Arena
	for spot := 0; spot < maxTrialSpots && rows < j.bin.GroupRows && bytes < j.batchBytes; spot++ {
		_, place := math.Modf((float64(spot) + 0.5) * math.Phi)
		id := uint64(place * float64(j.inputRows()))
		in := inputs[sort.Search(len(inputs), func(i int) bool { return inputs[i].firstID > id })-1]
		group := (id - in.firstID) * uint64(in.Groups) / uint64(in.Rows)
		if seen[in.firstID+group] {
			continue
		}
		seen[in.firstID+group] = true
		reader, err := datafile.Open(ctx, j.env.Store, in.File)
		if err != nil {
			return vec.Batch{}, err
		}
		b, err := in.read(ctx, &arena, reader, int(group), j.schema.Fields())
		if err != nil {
			return vec.Batch{}, err
		}
		for head := range b.Split(1+j.bin.GroupRows/minTrialSpots, j.batchBytes/minTrialSpots) {
			// Joining a slice alone copies it, and lets the arena go on.
			head = vec.ConcatBatches([]vec.Batch{head, head.Slice(0, 0)})
			parts, rows, bytes = append(parts, head), rows+head.Rows, bytes+footprint(head)
			break
		}
		arena.Reset()
	}
	return vec.ConcatBatches(parts), nil
}

// nowhere is a store that discards what is written to it, and does nothing else.
type nowhere struct{ store.Store }

func (nowhere) Create(context.Context, string) (store.Writer, error) { return nowhere{}, nil }
func (nowhere) Write(p []byte) (int, error)                          { return len(p), nil }
func (nowhere) Finish() error                                        { return nil }
func (nowhere) Abort()                                               {}
