package snapshot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"flightd/internal/column"
)

// Index describes one index file, which maps the values of one column in some data files to their row groups. It is
// immutable, and holds nothing that comes from a value. Data files never change and it covers their deleted rows too,
// so it is right for every version that has any of them.
type Index struct {
	Table TableID     `cbor:"1,keyasint"`
	ID    FileID      `cbor:"2,keyasint"`
	Leaf  column.Leaf `cbor:"3,keyasint"`
	Form  KeyForm     `cbor:"4,keyasint"`
	// Files are in order of id. Groups and Rows are their totals.
	Files  []IndexedFile `cbor:"5,keyasint"`
	Groups int           `cbor:"6,keyasint"`
	Rows   int64         `cbor:"7,keyasint"`
	// Buckets counts the pages that a hash can lead to, and Slots is how many entries a page has room for.
	Buckets int   `cbor:"8,keyasint"`
	Slots   int   `cbor:"9,keyasint"`
	Bytes   int64 `cbor:"10,keyasint"`
	// Salt is random, and goes into the checksum of each page.
	Salt  uint32    `cbor:"11,keyasint"`
	Built time.Time `cbor:"12,keyasint"`
}

// IndexedFile is a data file that an index covers. The index numbers the row groups of all its files in one sequence.
type IndexedFile struct {
	_          struct{} `cbor:",toarray"`
	ID         FileID
	FirstGroup int
}

// KeyForm is equal for two types if a value has the same value.Key in both, as it has in int32 and int64.
type KeyForm struct {
	_           struct{} `cbor:",toarray"`
	Float, Text bool
	Scale       int32
}

// Path returns the file's place in the store.
func (x *Index) Path() string { return x.Table.indexPath(x.ID) }

func (t TableID) indexPath(file FileID) string { return fmt.Sprintf("%s/%d.index", t.Dir(), file) }

// Covers reports whether the index has the values of a data file.
func (x *Index) Covers(id FileID) bool {
	_, covered := x.FirstGroup(id)
	return covered
}

// FirstGroup returns the index's number for the first row group of a data file, if it covers that.
func (x *Index) FirstGroup(id FileID) (number int, covered bool) {
	at, covered := slices.BinarySearchFunc(x.Files, id, func(f IndexedFile, id FileID) int { return cmp.Compare(f.ID, id) })
	if !covered {
		return 0, false
	}
	return x.Files[at].FirstGroup, true
}

// MaxIndexes is the most columns that index_columns may name.
const MaxIndexes = 32

// IndexColumns is the property index_columns: the names of the columns to index. It is nil for auto, and empty for none.
type IndexColumns []string

// Auto reports whether the server chooses the columns.
func (c IndexColumns) Auto() bool { return c == nil }

// MarshalJSON writes the property as a user would give it.
func (c IndexColumns) MarshalJSON() ([]byte, error) {
	switch {
	case c.Auto():
		return []byte(`"auto"`), nil
	case len(c) == 0:
		return []byte(`"none"`), nil
	}
	return json.Marshal([]string(c))
}

// UnmarshalJSON reverses MarshalJSON.
func (c *IndexColumns) UnmarshalJSON(text []byte) error {
	var given any
	if err := json.Unmarshal(text, &given); err != nil {
		return err
	} else if want := c.set(given); want != "" {
		return fmt.Errorf("index_columns must be %s", want)
	}
	return nil
}

// set is the property's setter. In SQL a property is a string, so a string may hold the list: as JSON, or with commas.
func (c *IndexColumns) set(given any) (want string) {
	want = fmt.Sprintf(`"auto", "none", or a list of up to %d columns`, MaxIndexes)
	names := IndexColumns{}
	switch given := given.(type) {
	case nil:
		names = nil
	case string:
		if text := strings.TrimSpace(given); strings.EqualFold(text, "auto") {
			names = nil
		} else if !strings.EqualFold(text, "none") && json.Unmarshal([]byte(text), (*[]string)(&names)) != nil {
			names = splitNames(text)
		}
	case []any:
		for _, item := range given {
			name, _ := item.(string)
			names = append(names, name)
		}
	default:
		return want
	}
	if len(names) > MaxIndexes || slices.Contains(names, "") {
		return want
	}
	*c = names
	return ""
}

// splitNames cuts a text at the commas that are outside double quotes.
func splitNames(text string) (names []string) {
	start, quoted := 0, false
	for i, c := range text + "," {
		if quoted = quoted != (c == '"'); c == ',' && !quoted || i == len(text) {
			names, start = append(names, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return names
}
