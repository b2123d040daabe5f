package snapshot

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"flightd/internal/fault"
)

// Layout is a way to order rows on several keys.
type Layout string

// The layouts.
const (
	Tree    Layout = "tree"
	Hilbert Layout = "hilbert"
	ZOrder  Layout = "zorder"
	// Learned is the tree of CLUSTER BY AUTO. It appears in a file's Cluster, and is no value of the property.
	Learned Layout = "learned"
)

// Scope says what two writes must share in order to conflict: a row, or only a partition.
type Scope string

// The conflict scopes.
const (
	RowScope       Scope = "rows"
	PartitionScope Scope = "partition"
)

// Properties are a table's settings.
type Properties struct {
	// TargetFileBytes is 0 where the size follows the table's.
	TargetFileBytes       int64   `json:"target_file_bytes"`
	Layout                Layout  `json:"layout"`
	Incremental           bool    `json:"incremental"`
	AutoRecluster         bool    `json:"auto_recluster"`
	MinOffendingFiles     int64   `json:"min_offending_files"`
	MinOverlapThreshold   float64 `json:"min_overlap_threshold"`
	DeletedRatioThreshold float64 `json:"deleted_ratio_threshold"`
	MaxCubeBytes          int64   `json:"max_cube_bytes"`
	AutoOptimize          bool    `json:"auto_optimize"`
	RetainSeconds         int64   `json:"retain_seconds"`
	ConflictScope         Scope   `json:"conflict_scope"`
	PublishDelta          bool    `json:"publish_delta"`
	// ExpireWhere is the filter for the rows that the background deletes, or "". Package expire keeps it valid.
	ExpireWhere string `json:"expire_where"`
	Comment     string `json:"comment"`
	// IndexColumns is kept valid by package index.
	IndexColumns IndexColumns `json:"index_columns"`
}

// DefaultProperties returns the settings of a new table.
func DefaultProperties() Properties {
	return Properties{
		Layout:                Tree,
		Incremental:           true,
		AutoRecluster:         true,
		MinOffendingFiles:     4,
		MinOverlapThreshold:   0.75,
		DeletedRatioThreshold: 0.05,
		MaxCubeBytes:          100e9,
		AutoOptimize:          true,
		RetainSeconds:         7 * 24 * 60 * 60,
		ConflictScope:         RowScope,
		PublishDelta:          true,
	}
}

// MaxRetainSeconds is a century, which a time.Duration can hold.
const MaxRetainSeconds = 100 * 365 * 24 * 60 * 60

// PropertyChanges holds new values by property. A value is a number, a bool, a string that spells
// one ("true", "64MiB"), or nil for the default.
type PropertyChanges map[string]any

// With returns the properties with some changed.
func (p Properties) With(changes PropertyChanges) (Properties, error) {
	d := DefaultProperties()
	setters := map[string]setter{
		"target_file_bytes": property(&p.TargetFileBytes, d.TargetFileBytes, parseBytes,
			"a size from 1KiB to 4GiB, or 0 to follow the table's size",
			func(n int64) bool { return n == 0 || n >= 1<<10 && n <= 4<<30 }),
		"max_cube_bytes": property(&p.MaxCubeBytes, d.MaxCubeBytes, parseBytes,
			"a size of at least 1KiB", func(n int64) bool { return n >= 1<<10 }),
		"min_offending_files": property(&p.MinOffendingFiles, d.MinOffendingFiles, parseInt,
			"a whole number of at least 2", func(n int64) bool { return n >= 2 }),
		"retain_seconds": property(&p.RetainSeconds, d.RetainSeconds, parseInt,
			"a whole number of seconds, from 0 to a century", func(n int64) bool { return n >= 0 && n <= MaxRetainSeconds }),
		"min_overlap_threshold": property(&p.MinOverlapThreshold, d.MinOverlapThreshold, parseFloat,
			"a number above 0.25 and at most 1", func(x float64) bool { return x > 0.25 && x <= 1 }),
		"deleted_ratio_threshold": property(&p.DeletedRatioThreshold, d.DeletedRatioThreshold, parseFloat,
			"a number from 0 to 1", func(x float64) bool { return x >= 0 && x <= 1 }),
		"layout":         choice(&p.Layout, d.Layout, Tree, Hilbert, ZOrder),
		"conflict_scope": choice(&p.ConflictScope, d.ConflictScope, RowScope, PartitionScope),
		"incremental":    boolean(&p.Incremental, d.Incremental),
		"auto_recluster": boolean(&p.AutoRecluster, d.AutoRecluster),
		"auto_optimize":  boolean(&p.AutoOptimize, d.AutoOptimize),
		"publish_delta":  boolean(&p.PublishDelta, d.PublishDelta),
		"expire_where":   text(&p.ExpireWhere),
		"comment":        text(&p.Comment),
		"index_columns":  p.IndexColumns.set,
	}
	names := slices.Sorted(maps.Keys(setters))
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		i, err := fault.Lookup("property", name, names)
		if err != nil {
			return p, err
		}
		if want := setters[names[i]](changes[name]); want != "" {
			return p, fault.Invalid("property %s must be %s, not %.80q", names[i], want, fmt.Sprint(changes[name]))
		}
	}
	return p, nil
}

// A setter stores a value, or returns what the value should have been.
type setter func(value any) (want string)

func property[T any](field *T, initial T, parse func(string) (T, error), want string, valid func(T) bool) setter {
	return func(given any) string {
		if given == nil {
			*field = initial
			return ""
		}
		value, err := parse(strings.ToLower(strings.TrimSpace(fmt.Sprint(given))))
		if err != nil || !valid(value) {
			return want
		}
		*field = value
		return ""
	}
}

func choice[T ~string](field *T, initial T, options ...T) setter {
	return property(field, initial, func(s string) (T, error) { return T(s), nil },
		fmt.Sprintf("one of %q", options), func(option T) bool { return slices.Contains(options, option) })
}

func boolean(field *bool, initial bool) setter {
	return property(field, initial, strconv.ParseBool, "true or false", func(bool) bool { return true })
}

// text is for a string that is kept as it was written.
func text(field *string) setter {
	return func(given any) string {
		value, ok := given.(string)
		if !ok && given != nil || len(value) > 16<<10 {
			return "a string of up to 16KiB"
		}
		*field = value
		return ""
	}
}

func parseFloat(s string) (float64, error) { return strconv.ParseFloat(s, 64) }

// parseInt also takes 1e6 and 4.0, which is how many JSON writers spell whole numbers.
func parseInt(s string) (int64, error) {
	x, err := parseFloat(s)
	if err != nil || x != math.Trunc(x) || math.Abs(x) > 1<<62 {
		return 0, strconv.ErrSyntax
	}
	return int64(x), nil
}

func parseBytes(s string) (int64, error) {
	if n, err := parseInt(s); err == nil {
		return n, nil
	}
	n, err := humanize.ParseBytes(s)
	return int64(min(n, math.MaxInt64)), err
}
