package vec_test

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"flightd/internal/vec"
)

func TestOnlyLongStringsGetADictionaryForTwoRepeats(t *testing.T) {
	for length, wanted := range map[int]bool{8: false, 20: true, 50: true} {
		b := array.NewStringBuilder(memory.DefaultAllocator)
		for row := range 1000 {
			b.Append(fmt.Sprintf("%0*d", length, row/2))
		}
		require.Equal(t, wanted, new(vec.Dictionary).FindStrings(nil, b.NewArray()) != nil, "%d bytes", length)
	}
}
