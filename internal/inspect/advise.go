package inspect

import (
	"context"

	"flightd/internal/advice"
	"flightd/internal/query"
)

// maxCandidates is how many sets of keys the advice lists.
const maxCandidates = 10

// Advice is the outcome of advise_clustering.
type Advice struct {
	// Filters counts all that the table has had. The advice goes by the latest.
	Filters    int64              `json:"filters"`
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
	outcome := Advice{Candidates: []advice.Candidate{}}
	summary, err := svc.Workload.Refresh(ctx, s.Snapshot)
	if err != nil || summary == nil {
		return outcome, err
	}
	outcome.Filters = summary.Count
	model, err := advice.Env{Scanner: svc.Scanner, Workload: svc.Workload, Memory: svc.Memory}.Load(ctx, s.Snapshot, summary)
	if model == nil {
		return outcome, err
	}
	defer model.Close()
	candidates, err := model.Candidates(ctx)
	outcome.Candidates = candidates[:min(len(candidates), maxCandidates)]
	return outcome, err
}
