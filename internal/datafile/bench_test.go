package datafile

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/vec"
)

// sales returns orders in arrival order, with the columns of the sales benchmark.
func sales(n int) vec.Batch {
	rng := rand.New(rand.NewPCG(uint64(n), 0))
	words := strings.Fields("gift rush fragile return bulk promo store online pickup repeat trial bundle invoice credit coupon member")
	areas, sides := strings.Fields("africa america asia europe gulf oceania"), strings.Fields("east north south west")
	orders, customers, days, products := make([]int64, n), make([]int64, n), make([]int32, n), make([]int32, n)
	amounts, discounts, discounted := make([][2]int64, n), make([]float64, n), vec.NewBitmap(n)
	regions, notes := array.NewStringBuilder(memory.DefaultAllocator), array.NewStringBuilder(memory.DefaultAllocator)
	for i := range n {
		orders[i], days[i], products[i] = int64(i), 19723+rng.Int32N(1096), rng.Int32N(50_000)
		customers[i] = int64(math.Pow(rng.Float64(), 2) * 1e6)
		amounts[i][0], discounts[i] = int64(math.Exp(8.5+1.2*rng.NormFloat64())), 0.3*rng.Float64()
		bitutil.SetBitTo(discounted, i, rng.IntN(10) > 0)
		region := int(math.Pow(25, rng.Float64())) - 1
		regions.Append(areas[region%6] + "-" + sides[region/6])
		notes.Append(fmt.Sprint(words[rng.IntN(16)], " ", words[rng.IntN(16)], " ", 1e8+rng.IntN(9e8)))
	}
	return batchOf(
		vec.NewFixed(number.Int64, nil, orders), vec.NewFixed(fixed.Date32, nil, days), regions.NewArray(),
		vec.NewFixed(number.Int64, nil, customers), vec.NewFixed(number.Int32, nil, products),
		vec.NewFixed(&arrow.Decimal128Type{Precision: 10, Scale: 2}, nil, amounts),
		vec.NewFixed(number.Float64, discounted, discounts), notes.NewArray())
}

// clustered orders sales by quarter, and then by customer.
func clustered(b vec.Batch) vec.Batch {
	days, customers := vec.Values[int32](b.Columns[1].Data()), vec.Values[int64](b.Columns[3].Data())
	rows := make([]int32, b.Rows)
	for i := range rows {
		rows[i] = int32(i)
	}
	slices.SortFunc(rows, func(i, j int32) int {
		return cmp.Or(cmp.Compare(days[i]/91, days[j]/91), cmp.Compare(customers[i], customers[j]))
	})
	return b.Take(rows)
}

// nested puts the sales' customer and note in a struct, and their products in lists of four.
func nested(b vec.Batch) vec.Batch {
	customer, note, product := b.Columns[3], b.Columns[7], b.Columns[4]
	pair := arrow.StructOf(nullable("customer", customer.DataType()), nullable("note", note.DataType()))
	products := vec.Concat(slices.Repeat([]arrow.Array{product}, 4))
	return batchOf(
		array.MakeFromData(vec.NewData(pair, b.Rows, nil, nil, customer.Data(), note.Data())),
		array.MakeFromData(vec.NewData(arrow.FixedSizeListOf(4, product.DataType()), b.Rows, nil, nil, products.Data())))
}

// eachShape runs a benchmark, whose every iteration handles one file, on files of several shapes.
func eachShape(b *testing.B, run func(b *testing.B, groups []vec.Batch)) {
	shuffled := sales(16 * GroupRows)
	ordered, wide := clustered(shuffled), shuffled.Slice(0, 2*GroupRows)
	wide.Columns = slices.Repeat(wide.Columns, 25)
	for _, shape := range []struct {
		name      string
		rows      vec.Batch
		groupRows int
	}{
		{"shuffled/8192", shuffled, GroupRows},
		{"clustered/8192", ordered, GroupRows},
		{"clustered/1024", ordered, 1024},
		{"200columns/4096", wide, 4096},
		{"100rows", shuffled.Slice(0, 100), GroupRows},
		{"nested/8192", nested(shuffled), GroupRows},
	} {
		b.Run(shape.name, func(b *testing.B) {
			b.ReportAllocs()
			run(b, slices.Collect(shape.rows.Split(shape.groupRows, GroupBytes)))
			b.ReportMetric(float64(b.N*shape.rows.Rows)/b.Elapsed().Seconds()/1e6, "Mrows/s")
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	eachShape(b, func(b *testing.B, groups []vec.Batch) {
		st := &oneFile{}
		f := write(b, st, groups...)
		for b.Loop() {
			write(b, st, groups...)
		}
		b.ReportMetric(float64(f.Bytes)/float64(f.Rows), "B/row")
	})
}

func BenchmarkOpen(b *testing.B) {
	eachShape(b, func(b *testing.B, groups []vec.Batch) {
		st := &oneFile{}
		f := write(b, st, groups...)
		for b.Loop() {
			open(b, st, f)
		}
		b.ReportMetric(float64(open(b, st, f).MemoryBytes()), "B-held")
	})
}

func BenchmarkRead(b *testing.B) {
	eachShape(b, func(b *testing.B, groups []vec.Batch) {
		st := &oneFile{}
		r, fields := open(b, st, write(b, st, groups...)), schemaOf(groups[0]).Fields()
		for b.Loop() {
			for g := range groups {
				read(b, r, g, fields)
			}
		}
	})
}

// BenchmarkReadFewRows reads as a selective scan without the cache does.
func BenchmarkReadFewRows(b *testing.B) {
	eachShape(b, func(b *testing.B, groups []vec.Batch) {
		st := &oneFile{}
		r, fields := open(b, st, write(b, st, groups...)), schemaOf(groups[0]).Fields()
		for b.Loop() {
			for g, group := range groups {
				if _, err := r.Read(b.Context(), g, fields, Options{Rows: []int32{0, int32(group.Rows - 1)}}); err != nil {
					b.Fatal(err)
				}
			}
		}
	})
}
