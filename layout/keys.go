package layout

import (
	"flightd/internal/column"
	"flightd/internal/snapshot"
)

// Keys returns the keys that a user has named or, under CLUSTER BY AUTO, those of the latest learned run.
func Keys(s *snapshot.Snapshot) []column.Column {
	if !s.ClusterByAuto {
		return s.Keys()
	}
	return KeysOf(s, LatestLearned(s).Keys)
}

// LastLearning returns the keys in use, which are enough to tell what a plan picks without a look at the filters.
func LastLearning(s *snapshot.Snapshot) (l Learning) {
	for _, key := range Keys(s) {
		l.Keys = append(l.Keys, key.Leaf)
	}
	return l
}

// KeysOf returns keys under their present names and types, less any that were dropped.
func KeysOf(s *snapshot.Snapshot, leaves []column.Leaf) (keys []column.Column) {
	for _, leaf := range leaves {
		if key, exists := column.Of(s.Schema.Fields(), leaf); exists {
			keys = append(keys, key)
		}
	}
	return keys
}

// LatestLearned returns the clustering metadata of the latest learned run, or else a zero Cluster.
func LatestLearned(s *snapshot.Snapshot) *snapshot.Cluster {
	return latest(s, func(c *snapshot.Cluster) bool { return c.Layout == snapshot.Learned })
}

// LastFit returns the predicted shares of the rows that filters read before and after the latest large learned rewrite.
func LastFit(s *snapshot.Snapshot) (before, after float64, ok bool) {
	if fit := latest(s, func(c *snapshot.Cluster) bool { return c.Fit != nil }).Fit; fit != nil {
		return float64(fit.Before), float64(fit.After), true
	}
	return 0, 0, false
}

// latest goes by the count of filters, since a run's id is that of an input, which may be old.
func latest(s *snapshot.Snapshot, wanted func(*snapshot.Cluster) bool) *snapshot.Cluster {
	found := new(snapshot.Cluster)
	for f := range s.Files() {
		if f.Cluster != nil && f.Cluster.FilterCount >= found.FilterCount && wanted(f.Cluster) {
			found = f.Cluster
		}
	}
	return found
}
