package inspect

import (
	"context"
	"math/rand/v2"

	"flightd/internal/advice"
	"flightd/internal/query"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/scan"
)

// maxCandidates is how many sets of keys the advice lists.
const maxCandidates = 10

// Advice is the outcome of advise_clustering.
type Advice struct {
	// Filters counts the scans that the advice goes by.
	Filters    int                `json:"filters"`
	Candidates []advice.Candidate `json:"candidates"`
}

// Advise ranks sets of keys by what the table's latest filters would read. It has no
// candidates until a scan has filtered on a column that could be a key.
func (svc *Service) Advise(ctx context.Context, table string) (Advice, error) {
	s, err := svc.Query.Scan(ctx, query.Request{At: query.At{Table: table}})
	if err != nil {
		return Advice{}, err
	}
	defer s.Close()
	filters := svc.Query.Recent.Of(s.Snapshot)
	outcome, trial := Advice{len(filters), []advice.Candidate{}}, advice.NewTrial(s.Snapshot, filters)
	if trial.SampleRows() == 0 {
		return outcome, nil
	}
	sample, err := svc.sample(ctx, s.Snapshot, scan.Query{Fields: trial.Fields}, trial.SampleRows())
	if err != nil {
		return outcome, err
	}
	candidates, err := trial.Rank(ctx, sample)
	outcome.Candidates = candidates[:min(len(candidates), maxCandidates)]
	return outcome, err
}

// sample returns one row at random from each of about this many even stretches of the table.
// It takes fewer where they would not fit in the memory of a scan.
func (svc *Service) sample(ctx context.Context, table *snapshot.Snapshot, q scan.Query, rows int64) (vec.Batch, error) {
	random, stride := rand.New(rand.NewPCG(1, 1)), table.Totals.LiveRows/rows
	var parts []vec.Batch
	var start, next, bytes int64
	err := svc.Scanner.Run(ctx, table.Files(), q, func(b vec.Batch) error {
		var picked []int32
		for ; next < int64(b.Rows); next = start + random.Int64N(stride) {
			picked, start = append(picked, int32(next)), start+stride
		}
		start, next = start-int64(b.Rows), next-int64(b.Rows)
		part := b.Take(picked)
		if parts, bytes = append(parts, part), bytes+part.Bytes(); bytes > svc.Memory.Calls.Size()/8 {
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
