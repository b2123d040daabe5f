package simd

// setLanes holds, for four bits, the halves of the words whose bit is set.
var setLanes = func() (lanes [16][8]int32) { //nolint:unused // The assembly reads it.
	for set := range lanes {
		kept := lanes[set][:0]
		for word := range int32(4) {
			if set>>word&1 != 0 {
				kept = append(kept, 2*word, 2*word+1)
			}
		}
	}
	return lanes
}()

// KeepSet copies the values whose bit is set to dst, which is as long as values and may be them.
func KeepSet[T int32 | int64](dst, values []T, bitmap []byte) []T {
	count, n := 0, 0
	if wide, ok := any(values).([]int64); hasAVX2 && ok && len(values) >= 8 {
		n = len(values) &^ 7
		count = keepSetAVX2(any(dst[:n]).([]int64), wide[:n], bitmap[:n/8])
	}
	return dst[:count+keepSet(dst[count:], values[n:], bitmap[n/8:])]
}

func keepSet[T int32 | int64](dst, values []T, bitmap []byte) (count int) {
	for i, v := range values {
		dst[count] = v
		count += int(bitmap[i>>3] >> (i & 7) & 1)
	}
	return count
}

//go:noescape
func keepSetAVX2(dst, values []int64, bitmap []byte) (count int)
