package fault

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKindKeepsMessageAndCause(t *testing.T) {
	err := Corrupt("file 7: %w", io.EOF)
	require.EqualError(t, err, "file 7: EOF")
	require.ErrorIs(t, err, ErrCorrupt)
	require.ErrorIs(t, err, io.EOF)
	require.NotErrorIs(t, err, ErrInvalid)
}

func TestLookup(t *testing.T) {
	known := []string{"region", "Amount", "AMOUNT"}
	for name, want := range map[string]int{"REGION": 0, "Amount": 1, "AMOUNT": 2} {
		got, err := Lookup("column", name, known)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	_, err := Lookup("column", "amount", known)
	require.ErrorContains(t, err, "ambiguous")
	_, err = Lookup("column", "regoin", known)
	require.EqualError(t, err, `unknown column "regoin"; did you mean "region"?`)
}

func TestRecover(t *testing.T) {
	run := func() (err error) {
		defer Recover(&err)
		panic("boom")
	}
	require.EqualError(t, run(), "internal error: boom")
}
