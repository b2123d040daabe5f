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
	// Learned says what CLUSTER BY AUTO would do for them.
	Learned *Learned `json:"learned"`
}

// Advise ranks sets of keys by what the table's latest filters would read. It has no
// candidates until a scan has filtered on a column that could be a key.
func (svc *Service) Advise(ctx context.Context, table string) (Advice, error) {
	s, err := svc.Query.Scan(ctx, query.Request{At: query.At{Table: table}})
	if err != nil {
		return Advice{}, err
	}
	defer s.Close()
	candidates := []advice.Candidate{}
	learned, err := svc.predict(ctx, s.Snapshot, func(model *advice.Model) (err error) {
		candidates, err = model.Candidates(ctx)
		return err
	})
	if err != nil {
		return Advice{}, err
	}
	return Advice{learned.Filters, candidates[:min(len(candidates), maxCandidates)], learned}, nil
}
