package aggregate

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"flightd/internal/aggregate/form"
	"flightd/internal/vec"
)

// numberCodes numbers rows whose keys are all small dictionaries, with one look-up for each combination of codes.
// It returns nil for any other keys.
func (g *grouper) numberCodes(arena *vec.Arena, keys []vec.Column) []int32 {
	rows, combinations := keys[0].Len(), 1
	for _, key := range keys {
		if key.Entries == nil || key.Values.NullN() != 0 {
			return nil
		}
		if combinations *= key.Entries.Len(); combinations > min(rows/2, math.MaxUint16) {
			return nil
		}
	}
	codes := vec.Values[uint16](keys[0].Values.Data())
	for _, key := range keys[1:] {
		codes = combineCodes(arena, codes, vec.Values[uint16](key.Values.Data()), key.Entries.Len())
	}
	return numberUsed(arena, codes, combinations, func(used []int32) []int32 {
		values, rest, digits := make([]vec.Column, len(keys)), slices.Clone(used), vec.Alloc[int32](arena, len(used))
		for k, key := range slices.Backward(keys) {
			radix := int32(key.Entries.Len())
			for i := range rest {
				rest[i], digits[i] = rest[i]/radix, rest[i]%radix
			}
			values[k] = vec.ColumnOf(vec.TakeIn(arena, key.Entries, digits))
		}
		return g.number(arena, values)
	})
}

// combineCodes returns high*radix + low for each row. As none of those overflows, it does four in one word.
func combineCodes(arena *vec.Arena, high, low []uint16, radix int) []uint16 {
	out := vec.Alloc[uint16](arena, len(high))
	o, h, l := vec.Raw(out), vec.Raw(high), vec.Raw(low)
	for i := 0; i+8 <= len(o); i += 8 {
		binary.LittleEndian.PutUint64(o[i:i+8], binary.LittleEndian.Uint64(h[i:i+8])*uint64(radix)+binary.LittleEndian.Uint64(l[i:i+8]))
	}
	for i := len(out) &^ 3; i < len(out); i++ {
		out[i] = high[i]*uint16(radix) + low[i]
	}
	return out
}

// numberUsed returns a number for each code, all of which are below limit. It asks only for the numbers of the codes
// that occur, in rising order, since the others must not become groups.
func numberUsed(arena *vec.Arena, codes []uint16, limit int, number func(used []int32) []int32) []int32 {
	used, byCode := usedCodes(arena, codes, limit), vec.Alloc[int32](arena, limit)
	for i, n := range number(used) {
		byCode[used[i]] = n
	}
	return form.Gather(arena, byCode, codes)
}

func usedCodes(arena *vec.Arena, codes []uint16, limit int) []int32 {
	seen := vec.Alloc[byte](arena, limit)
	clear(seen)
	// The first rows often have every code of a small dictionary.
	for len(codes) > 0 && bytes.IndexByte(seen, 0) >= 0 {
		step := min(len(codes), max(256, limit))
		for _, code := range codes[:step] {
			seen[code] = 1
		}
		codes = codes[step:]
	}
	used, n := vec.Alloc[int32](arena, limit), 0
	for code, flag := range seen {
		used[n] = int32(code)
		n += int(flag)
	}
	return used[:n]
}
