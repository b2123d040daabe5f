package layout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"flightd/internal/snapshot"
)

// A reason is why a file was picked or left.
type reason int

const (
	unclustered reason = iota
	misfit
	rebuilt
	notIncremental
	small
	overlapping
	deleted
	unmatched // This and the reasons after it are for files that were left.
	overMaxBytes
	otherKeys
	sealed
	reasonCount
)

// A tally counts the files that each reason applied to.
type tally [reasonCount]struct{ files, bytes int64 }

func (t *tally) add(why reason, files ...*snapshot.File) {
	t[why].files += int64(len(files))
	t[why].bytes += sum(files, diskBytes)
}

func (p *planner) reasons(s *snapshot.Snapshot) []string {
	texts := [reasonCount]string{
		unclustered:    "unclustered",
		misfit:         "laid out for other filters than the present ones",
		rebuilt:        "a full rebuild was asked for",
		notIncremental: "incremental is false, so an unsealed cube is rewritten whole",
		small:          "small, under half of the target size of " + humanize.IBytes(uint64(p.target)),
		overlapping:    "overlapping others of like size",
		deleted:        fmt.Sprintf("the share of deleted rows is over %g", p.Properties.DeletedRatioThreshold),
		unmatched:      "no row can match the filter",
		overMaxBytes:   "past max_bytes; raise it, or run OPTIMIZE again",
		otherKeys:      "clustered under other keys or another layout; OPTIMIZE FULL rebuilds them",
		sealed:         "in a sealed cube, which has reached max_cube_bytes",
	}
	if p.Purge {
		texts[deleted] = "deleted rows to purge, or columns that were dropped or widened"
	}
	if p.layout == snapshot.Learned && len(p.keys) == 0 {
		texts[otherKeys] = "clustered, and there are no filters to learn from"
	}
	if len(p.bins) == 0 {
		texts[overMaxBytes] = "past max_bytes"
	}
	var reasons []string
	for why, count := range p.tally {
		if count.files == 0 {
			continue
		}
		verb := "picked"
		if reason(why) >= unmatched {
			verb = "left"
		}
		reasons = append(reasons, fmt.Sprintf("%s %s (%s): %s",
			verb, english.Plural(int(count.files), "file", ""), humanize.IBytes(uint64(count.bytes)), texts[why]))
	}
	if len(p.bins) > 0 {
		return reasons
	}
	return append([]string{"nothing to do: " + p.whyEmpty(s)}, reasons...)
}

func (p *planner) whyEmpty(s *snapshot.Snapshot) string {
	switch {
	case len(p.postponed) > 0:
		smallest := slices.MinFunc(slices.Collect(maps.Keys(p.postponed)), func(a, b *snapshot.File) int { return cmp.Compare(a.Bytes, b.Bytes) })
		if smallest.Bytes > p.MaxBytes {
			return fmt.Sprintf("files are rewritten whole, and the smallest that is due has %d bytes; raise max_bytes from %d", smallest.Bytes, p.MaxBytes)
		}
		return fmt.Sprintf("the files that are due must be merged with each other, and do not fit together; raise max_bytes from %d", p.MaxBytes)
	case s.Totals.Files == 0:
		return "the table has no files"
	case p.tally[unmatched].files == s.Totals.Files:
		return "no file matches the filter"
	case len(p.keys) == 0 && s.ClusterByAuto:
		return "the table has no filters to learn from yet, no small files worth merging and too few deleted rows"
	case len(p.keys) == 0:
		return "the table has no clustering keys, no small files worth merging and too few deleted rows"
	case !p.Properties.AutoRecluster && p.Properties.Incremental:
		return "no file is unclustered, small and worth merging, or has enough deleted rows, and auto_recluster is false"
	}
	return "no file is unclustered, small and worth merging, overlapping enough others, or has enough deleted rows"
}
