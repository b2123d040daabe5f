package aggregate

import (
	"math"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate/form"
	"flightd/internal/vec"
)

func planVariance(c Call) (plan, error) {
	if !isNumber(c.Args[0]) {
		return c.refuse("a number")
	}
	lost, root := int64(vec.Bit(strings.HasSuffix(c.Function, "_samp"))), strings.HasPrefix(c.Function, "stddev")
	state := stateKind{"variance " + c.Args[0].String(), []arrow.DataType{momentsType}, func() accumulator { return new(variance) }}
	return plan{result: float64Type, state: state, finish: func(counts []int64, state []arrow.Array) (arrow.Array, error) {
		results := make([]float64, len(counts))
		for i, m := range vec.Values[moments](state[0].Data()) {
			if counts[i] > 1 {
				results[i] = m.squares / float64(counts[i]-lost)
			}
			if root {
				results[i] = math.Sqrt(results[i])
			}
		}
		return vec.NewFixed(float64Type, form.Bitmap(len(counts), func(i int) bool { return counts[i] > lost }), results), nil
	}}, nil
}

// moments describes some numbers. squares is the sum of their squared distances from the mean, which unlike
// the sum of their squares loses no digits when the mean is large.
type moments struct{ count, mean, squares float64 }

var momentsType = &arrow.FixedSizeBinaryType{ByteWidth: int(unsafe.Sizeof(moments{}))}

// add is the pairwise update of Chan, Golub and LeVeque.
func (m *moments) add(other moments) {
	if other.count == 0 {
		return
	}
	delta, share := other.mean-m.mean, other.count/(m.count+other.count)
	m.squares += other.squares + delta*(m.count*share)*delta
	m.mean += delta * share
	m.count += other.count
}

func momentsOf(values []float64) moments {
	m, first := moments{count: float64(len(values))}, values[0]
	for _, v := range values {
		m.mean += v - first // Equal values must have no variance, however their sum rounds.
	}
	m.mean = first + m.mean/m.count
	for _, v := range values {
		m.squares += (v - m.mean) * (v - m.mean)
	}
	return m
}

type variance struct{ groups []moments }

func (v *variance) grow(groups int) { v.groups = extend(v.groups, groups) }
func (v *variance) free()           { free(v.groups) }
func (v *variance) size() int       { return sizeOf(v.groups) }

func (v *variance) update(rows *assignment, args []vec.Column) {
	values := form.Floats(rows.arena, args[0])
	if rows.runs != nil {
		for _, r := range rows.runs {
			v.groups[r.group].add(momentsOf(values[r.from:r.to]))
		}
		return
	}
	for i, g := range rows.groups {
		v.groups[g].add(moments{count: 1, mean: values[i]})
	}
}

func (v *variance) save(groups []int32) []arrow.Array {
	return []arrow.Array{vec.NewFixed(momentsType, nil, form.Gather(nil, v.groups, groups))}
}

func (v *variance) merge(rows *assignment, state []arrow.Array) {
	saved := vec.Values[moments](state[0].Data())
	for i, g := range rows.byRow() {
		v.groups[g].add(saved[i])
	}
}
