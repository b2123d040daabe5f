package expr_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"

	"flightd/internal/expr"
	"flightd/internal/testgen"
)

func TestEveryLeafHasANameThatFindsIt(t *testing.T) {
	inner := testgen.Struct("c", text, `say "hi"`, text, "d.e", text)
	fields := []expr.Field{
		{ID: 4, Name: "a", Type: testgen.Struct("b", text, "in", inner, "z", text)},
		{ID: 9, Name: "a.b", Type: text},
	}
	a, err := expr.FindColumn(fields, "A")
	require.NoError(t, err)
	var names []string
	for _, leaf := range expr.Leaves(fields, a) {
		names = append(names, leaf.Name)
		found, err := expr.FindColumn(fields, leaf.Name)
		require.NoError(t, err)
		require.Equal(t, leaf, found)
	}
	require.Equal(t, []string{`"a"."b"`, "a.in.c", `"a"."in"."say ""hi"""`, `"a"."in"."d.e"`, "a.z"}, names)

	dotted, err := expr.FindColumn(fields, "a.b")
	require.NoError(t, err)
	require.Equal(t, expr.Leaf{Column: 9}, dotted.Leaf)
	_, err = expr.FindColumn(fields, "a.inn")
	require.ErrorContains(t, err, `did you mean "in"`)
	_, found := expr.ColumnOf(fields, expr.Leaf{Column: 9, Node: 1})
	require.False(t, found)
}

func TestLeavesStayWhenANullFieldBecomesAStruct(t *testing.T) {
	leafOfB := func(first arrow.DataType) expr.Leaf {
		c, err := expr.FindColumn([]expr.Field{{Name: "s", Type: testgen.Struct("a", first, "b", text)}}, "s.b")
		require.NoError(t, err)
		return c.Leaf
	}
	require.Equal(t, leafOfB(arrow.Null), leafOfB(testgen.Struct("x", text)))
}

func TestKeysLeavesAndValuesSurviveCBOR(t *testing.T) {
	type record struct {
		Key   expr.Key
		Leaf  expr.Leaf
		Value expr.Value
	}
	want, got := record{"\xff\x00", expr.Leaf{Column: 3, Node: 2}, expr.FloatValue(-1.5)}, record{}
	data, err := cbor.Marshal(want)
	require.NoError(t, err)
	require.NoError(t, cbor.Unmarshal(data, &got))
	require.Equal(t, want, got)
}
