package order

import "flightd/internal/snapshot"

// curveBits is a curve's resolution on each key. Rows at one point of it are ordered by their keys.
const curveBits = 12

// curvePositions returns each row's position along a space-filling curve over the keys' ranks.
func curvePositions(layout snapshot.Layout, axes []axis) []uint64 {
	grids := make([][]uint32, len(axes))
	for k, a := range axes {
		for _, rank := range a.ranks {
			grids[k] = append(grids[k], min(uint32((rank.low+rank.high)/2*(1<<curveBits)), 1<<curveBits-1))
		}
	}
	spread := spreadBits(len(axes))
	positions := make([]uint64, len(axes[0].codes))
	point := make([]uint32, len(axes))
	for row := range positions {
		for k := range axes {
			point[k] = grids[k][lastAtMost(axes[k].tableCodes, axes[k].codes[row])]
		}
		if layout == snapshot.Hilbert {
			undoRotations(point)
		}
		var position uint64
		for _, x := range point {
			position = position<<1 | spread[x]
		}
		if layout == snapshot.Hilbert {
			position = fromGray(position)
		}
		positions[row] = position
	}
	return positions
}

// spreadBits returns every coordinate with its bits moved stride apart.
func spreadBits(stride int) []uint64 {
	spread := make([]uint64, 1<<curveBits)
	for x := range spread {
		spread[x] = spread[x>>1]<<stride | uint64(x&1)
	}
	return spread
}

// undoRotations undoes the Hilbert curve's reflections and turns, level by level, as in Skilling's method.
// The point's interleaved bits are then the Gray code of its position.
func undoRotations(point []uint32) {
	first := point[0]
	for level := uint(curveBits - 1); level > 0; level-- {
		below := uint32(1)<<level - 1
		first ^= below & -(first >> level & 1)
		for k := 1; k < len(point); k++ {
			set := -(point[k] >> level & 1)
			swap := (first ^ point[k]) & below &^ set
			first ^= below&set | swap
			point[k] ^= swap
		}
	}
	point[0] = first
}

func fromGray(code uint64) uint64 {
	for shift := 1; shift < 64; shift *= 2 {
		code ^= code >> shift
	}
	return code
}
