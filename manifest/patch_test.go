package manifest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/dgraph-io/badger/v4"
	"github.com/stretchr/testify/require"

	"flightd/internal/snapshot"
)

func categorical(id int32, values []string) snapshot.Column {
	b := array.NewStringBuilder(memory.DefaultAllocator)
	b.AppendValues(values, nil)
	name, coded := fmt.Sprint("c", id), &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	return snapshot.Column{ID: id, Physical: name, Field: arrow.Field{Name: name, Type: coded}, Categories: b.NewArray()}
}

func numbered(count int) (values []string) {
	for i := range count {
		values = append(values, fmt.Sprint("value ", i))
	}
	return values
}

func defining(columns []snapshot.Column, text string) snapshot.Edit {
	d := &snapshot.Definition{Schema: snapshot.NewSchema(slices.Clone(columns), arrow.NewMetadata([]string{"text"}, []string{text}))}
	return snapshot.Edit{Operation: snapshot.Alter, Definition: d}
}

func printed(d *snapshot.Definition) string {
	text := fmt.Sprint(d.Schema.Metadata, d.Properties)
	for _, c := range d.Schema.Columns {
		text += fmt.Sprintln(c.ID, c.Physical, c.Field, c.Conversions, c.Categories)
	}
	return text
}

func TestChangeOfADefinitionCostsWhatItAdds(t *testing.T) {
	values, text := numbered(20_000), strings.Repeat("x", 100_000)
	columns := []snapshot.Column{categorical(1, values)}
	for id := range int32(1000) {
		columns = append(columns, categorical(id+2, nil))
	}
	before := defining(columns, text).Definition
	with := func(c snapshot.Column) []snapshot.Column { return append([]snapshot.Column{c}, columns[1:]...) }
	renamed := columns[0]
	renamed.Field.Name = "other"
	for name, edit := range map[string]snapshot.Edit{
		"a property":               defining(columns, text),
		"a category at the end":    defining(with(categorical(1, numbered(20_001))), text),
		"a category in the middle": defining(with(categorical(1, slices.Insert(slices.Clone(values), 500, "new"))), text),
		"a category less":          defining(with(categorical(1, values[1:])), text),
		"a rename":                 defining(with(renamed), text),
		"a new column":             defining(append(slices.Clone(columns), categorical(2000, nil)), text),
		"a column less":            defining(slices.Delete(slices.Clone(columns), 7, 8), text),
		"metadata":                 defining(columns, text[:500]+"new"+text[500:]),
	} {
		record, err := encode(pack(before, []snapshot.Edit{edit}))
		require.NoError(t, err)
		require.Less(t, len(record), 1500, name)
		require.Greater(t, record[0], byte(1), "a flightd that reads only format 1 would take it for the whole schema")
	}
}

func TestEveryDefinitionSurvivesARestart(t *testing.T) {
	dir, rng := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	m := open(t, dir, Options{})
	require.NoError(t, commit(m, adding(file(1))))
	edited := func(text string) string {
		from := rng.IntN(len(text) + 1)
		return text[:from] + strings.Repeat("é", rng.IntN(60)) + text[min(len(text), from+rng.IntN(9)):]
	}
	want, text := []string{printed(definition)}, ""
	columns := []snapshot.Column{categorical(1, nil)}
	for step := range int32(150) {
		switch c := &columns[rng.IntN(len(columns))]; rng.IntN(7) {
		case 0:
			columns = slices.Insert(columns, rng.IntN(len(columns)), categorical(step+2, numbered(3)))
		case 1:
			columns = columns[min(1, len(columns)-1):]
		case 2:
			values := numbered(8)
			rng.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
			c.Categories = categorical(0, values[:rng.IntN(9)]).Categories
		case 3:
			c.Categories, c.Conversions = nil, step
		case 4:
			old, _ := c.Field.Metadata.GetValue("list")
			c.Field.Metadata = arrow.NewMetadata([]string{"list"}, []string{edited(old)})
		default:
			text = edited(text)
		}
		edit := defining(columns, text)
		require.NoError(t, commit(m, edit))
		if want = append(want, printed(edit.Definition)); step == 20 {
			require.NoError(t, forgetAll(m))
		}
	}
	require.NoError(t, m.Close())
	m = open(t, dir, Options{})
	defer m.Close()
	head := m.Catalog().Table("t")
	for version := head.Horizon; version < head.Version; version++ {
		old, _, err := m.At(head, version)
		require.NoError(t, err)
		require.Equal(t, want[version-1], printed(old.Definition))
		edits, err := m.Edits(1, version, old.Definition)
		require.NoError(t, err)
		require.Equal(t, want[version], printed(edits[0].Definition))
	}
}

func TestErasureOfADroppedTableResumesAfterACrash(t *testing.T) {
	const secret = "a category that is a secret"
	dir := t.TempDir()
	held := func() bool {
		names, _ := filepath.Glob(filepath.Join(dir, "*"))
		return slices.ContainsFunc(names, func(name string) bool {
			content, _ := os.ReadFile(name)
			return bytes.Contains(content, []byte(secret))
		})
	}
	m := open(t, dir, Options{})
	require.NoError(t, commit(m, adding(file(1))))
	require.NoError(t, commit(m, defining([]snapshot.Column{categorical(1, []string{secret})}, "")))
	require.NoError(t, m.Close())

	// The worst that a crash leaves: no key of the table is live, and an older file holds its values.
	m = open(t, dir, Options{})
	require.NoError(t, commit(m, snapshot.Edit{Operation: snapshot.Drop}))
	require.NoError(t, m.db.Update(func(txn *badger.Txn) error { return txn.Set(erasingKey(1), nil) }))
	require.NoError(t, m.deleteBelow(1, 100))
	require.NoError(t, m.Close())
	require.True(t, held())

	m = open(t, dir, Options{})
	defer m.Close()
	require.NoError(t, m.Erase(m.Erasable()...))
	require.False(t, held())
	require.Equal(t, 1, countKeys(t, m, nil), "only the position is left")
}
