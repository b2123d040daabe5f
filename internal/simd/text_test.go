package simd

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIsASCIIFindsAHighByteAnywhere(t *testing.T) {
	for n := range 200 {
		text := bytes.Repeat([]byte{0x7F}, n)
		require.True(t, IsASCII(text) && isASCII(text))
		for i := range text {
			text[i] = 0x80
			require.False(t, IsASCII(text) || isASCII(text), "byte %d of %d", i, n)
			text[i] = 0x7F
		}
	}
}
