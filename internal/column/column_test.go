package column_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/testgen"
	"flightd/internal/value"
)

var text = arrow.BinaryTypes.String

func TestEveryLeafHasANameThatFindsIt(t *testing.T) {
	inner := testgen.Struct("c", text, `say "hi"`, text, "d.e", text)
	fields := []column.Field{
		{ID: 4, Name: "a", Type: testgen.Struct("b", text, "in", inner, "z", text)},
		{ID: 9, Name: "a.b", Type: text},
	}
	a, err := column.Find(fields, "A")
	require.NoError(t, err)
	var names []string
	for _, leaf := range column.Leaves(fields, a) {
		names = append(names, leaf.Name)
		found, err := column.Find(fields, leaf.Name)
		require.NoError(t, err)
		require.Equal(t, leaf, found)
	}
	require.Equal(t, []string{`"a"."b"`, "a.in.c", `"a"."in"."say ""hi"""`, `"a"."in"."d.e"`, "a.z"}, names)

	dotted, err := column.Find(fields, "a.b")
	require.NoError(t, err)
	require.Equal(t, column.Leaf{Column: 9}, dotted.Leaf)
	_, err = column.Find(fields, "a.inn")
	require.ErrorContains(t, err, `did you mean "in"`)
	_, found := column.Of(fields, column.Leaf{Column: 9, Node: 1})
	require.False(t, found)
}

func TestLeavesStayWhenANullFieldBecomesAStruct(t *testing.T) {
	leafOfB := func(first arrow.DataType) column.Leaf {
		c, err := column.Find([]column.Field{{Name: "s", Type: testgen.Struct("a", first, "b", text)}}, "s.b")
		require.NoError(t, err)
		return c.Leaf
	}
	require.Equal(t, leafOfB(arrow.Null), leafOfB(testgen.Struct("x", text)))
}

func TestKeysLeavesAndValuesSurviveCBOR(t *testing.T) {
	type record struct {
		Key   value.Key
		Leaf  column.Leaf
		Value value.Value
	}
	want, got := record{"\xff\x00", column.Leaf{Column: 3, Node: 2}, value.Float(-1.5)}, record{}
	data, err := cbor.Marshal(want)
	require.NoError(t, err)
	require.NoError(t, cbor.Unmarshal(data, &got))
	require.Equal(t, want, got)
}
