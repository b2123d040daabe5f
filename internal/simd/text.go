package simd

import "encoding/binary"

// IsASCII reports whether every byte is below 0x80.
func IsASCII(text []byte) bool {
	if n := len(text) &^ 63; hasAVX2 && n > 0 {
		return isASCIIAVX2(text[:n]) && isASCII(text[n:])
	}
	return isASCII(text)
}

func isASCII(text []byte) bool {
	var all uint64
	for ; len(text) >= 16; text = text[16:] {
		all |= binary.LittleEndian.Uint64(text) | binary.LittleEndian.Uint64(text[8:])
	}
	for _, b := range text {
		all |= uint64(b)
	}
	return all&0x8080808080808080 == 0
}

//go:noescape
func isASCIIAVX2(text []byte) bool
