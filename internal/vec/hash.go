package vec

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
)

var (
	longSeed = maphash.MakeSeed()
	// lengthMasks has n bytes of ones, and then zeros, from ShortString-n on.
	lengthMasks = append(bytes.Repeat([]byte{0xFF}, ShortString), make([]byte, ShortString)...)
)

// hashStrings fills dst with a hash of each string. Short ones take no call, and no branch on
// their length. A collision only costs a dictionary.
func hashStrings(dst []int64, offsets []int32, data []byte) {
	var last [ShortString]byte
	for i := range dst {
		from, n := int(offsets[i]), int(offsets[i+1]-offsets[i])
		if n > ShortString {
			dst[i] = int64(maphash.Bytes(longSeed, data[from:from+n]))
			continue
		}
		text, mask := &last, (*[ShortString]byte)(lengthMasks[ShortString-n:])
		if from+ShortString <= len(data) {
			text = (*[ShortString]byte)(data[from:])
		} else {
			copy(last[:], data[from:])
		}
		word := func(at int) uint64 {
			return binary.LittleEndian.Uint64(text[at:]) & binary.LittleEndian.Uint64(mask[at:])
		}
		// The constants are the first hexadecimal digits of pi's fraction.
		a, b := bits.Mul64(word(0)^0x243F6A8885A308D3, word(8)^0x13198A2E03707344)
		c, d := bits.Mul64(word(16)^0xA4093822299F31D0, word(24)^0x082EFA98EC4E6C89)
		dst[i] = int64(a^b^c^d) + int64(n)
	}
}
