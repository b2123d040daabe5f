package table

import (
	"context"
	"math/rand/v2"

	"flightd/internal/advice"
	"flightd/internal/vec"
	"flightd/scan"
)

// maxCandidates is how many sets of keys the advice lists.
const maxCandidates = 10

// AdviceRequest is the body of advise_clustering.
type AdviceRequest struct {
	Table string `json:"table"`
}

// Advice is the outcome of advise_clustering.
type Advice struct {
	// Filters counts the scans that the advice goes by.
	Filters    int                `json:"filters"`
	Candidates []advice.Candidate `json:"candidates"`
}

// Advise ranks sets of keys by what the table's latest filters would read. It has no
// candidates until a scan has filtered on a column that could be a key.
func (db *DB) Advise(ctx context.Context, r AdviceRequest) (Advice, error) {
	s, err := db.Scan(ctx, ScanRequest{Table: r.Table})
	if err != nil {
		return Advice{}, err
	}
	defer s.Close()
	filters := db.usage.of(s.snapshot)
	outcome, trial := Advice{len(filters), []advice.Candidate{}}, advice.NewTrial(s.snapshot, filters)
	if trial.SampleRows() == 0 {
		return outcome, nil
	}
	sample, err := s.sample(ctx, scan.Query{Fields: trial.Fields}, trial.SampleRows())
	if err != nil {
		return outcome, err
	}
	candidates, err := trial.Rank(ctx, sample)
	outcome.Candidates = candidates[:min(len(candidates), maxCandidates)]
	return outcome, err
}

// sample returns one row at random from each of about this many even stretches of the table.
// It takes fewer where they would not fit in the memory of a scan.
func (s *Scan) sample(ctx context.Context, q scan.Query, rows int64) (vec.Batch, error) {
	random, stride := rand.New(rand.NewPCG(1, 1)), s.snapshot.Totals.LiveRows/rows
	var parts []vec.Batch
	var start, next, bytes int64
	err := s.db.scanner.Run(ctx, s.snapshot.Files(), q, func(b vec.Batch) error {
		var picked []int32
		for ; next < int64(b.Rows); next = start + random.Int64N(stride) {
			picked, start = append(picked, int32(next)), start+stride
		}
		start, next = start-int64(b.Rows), next-int64(b.Rows)
		part := b.Take(picked)
		if parts, bytes = append(parts, part), bytes+part.Bytes(); bytes > s.db.memory.Calls.Size()/8 {
			parts, stride = []vec.Batch{everyOther(vec.ConcatBatches(parts))}, stride*2
			bytes = parts[0].Bytes()
		}
		return nil
	})
	if err != nil {
		return vec.Batch{}, err
	}
	return vec.ConcatBatches(parts), nil
}

func everyOther(b vec.Batch) vec.Batch {
	var rows []int32
	for row := 0; row < b.Rows; row += 2 {
		rows = append(rows, int32(row))
	}
	return b.Take(rows)
}
