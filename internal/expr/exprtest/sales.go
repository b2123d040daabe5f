package exprtest

import (
	"fmt"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/vec"
)

// Sales returns one row group of orders, in no order, for benchmarks.
func Sales() (t Table) {
	const rows = 8192
	rng := rand.New(rand.NewPCG(1, 1))
	ids, others, days := make([]int64, rows), make([]int64, rows), make([]int32, rows)
	amounts, discounts, valid := make([]decimal128.Num, rows), make([]float64, rows), vec.NewBitmap(rows)
	regions := array.NewStringBuilder(memory.DefaultAllocator)
	for i := range rows {
		ids[i], others[i], days[i] = rng.Int64N(1e6), rng.Int64N(1e6), 19723+rng.Int32N(1096)
		amounts[i], discounts[i] = decimal128.FromI64(rng.Int64N(1e5)), rng.Float64()*0.3
		valid[i/8] |= byte(min(rng.IntN(10), 1)) << (i % 8)
		regions.Append(fmt.Sprint(pick(rng, "africa", "america", "asia", "europe", "gulf"), pick(rng, "-east", "-north", "-west")))
	}
	return t.With("customer_id", vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, ids)).
		With("seller_id", vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, others)).
		With("order_date", vec.NewFixed(arrow.FixedWidthTypes.Date32, nil, days)).
		With("amount", vec.NewFixed(&arrow.Decimal128Type{Precision: 10, Scale: 2}, nil, amounts)).
		With("total", vec.NewFixed(&arrow.Decimal128Type{Precision: 38, Scale: 2}, nil, amounts)).
		With("discount", vec.NewFixed(arrow.PrimitiveTypes.Float64, valid, discounts)).
		With("region", regions.NewArray())
}

// Box is a typical filter on Sales.
const Box = "order_date BETWEEN DATE '2025-01-01' AND DATE '2025-01-31' AND customer_id BETWEEN 1000 AND 30000"
