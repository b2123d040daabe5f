package demo

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/client"
)

const salesDays, salesCustomers = 1096, 100_000

var (
	salesSchema = arrow.NewSchema([]arrow.Field{
		{Name: "order_id", Type: arrow.PrimitiveTypes.Int64},
		{Name: "order_date", Type: arrow.FixedWidthTypes.Date32},
		{Name: "customer_id", Type: arrow.PrimitiveTypes.Int64},
		{Name: "region", Type: arrow.BinaryTypes.String},
		{Name: "amount", Type: &arrow.Decimal128Type{Precision: 10, Scale: 2}},
	}, nil)
	salesRegions  = []string{"africa", "america", "asia", "europe", "oceania"}
	salesFirstDay = arrow.Date32FromTime(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC))
)

// loadSales creates the demo's table and appends the same orders on every run.
func loadSales(ctx context.Context, flightd *client.Client, rows int) error {
	err := flightd.Do(ctx, "create_table", client.Object{
		"table": table, "schema": client.EncodeSchema(salesSchema), "cluster_by": keys,
		"properties": client.Object{"auto_optimize": false}, // It would spoil the "before".
	}, nil)
	if err != nil {
		return err
	}
	rng := rand.New(rand.NewPCG(1, 1))
	for file := range Files {
		upload, err := flightd.Put(ctx, client.Object{"table": table}, salesSchema)
		if err != nil {
			return err
		}
		const batchRows = 1 << 16
		for id, end := rows*file/Files, rows*(file+1)/Files; id < end; id += batchRows {
			if err := upload.Write(orders(rng, id, min(id+batchRows, end))); err != nil {
				return err
			}
		}
		if _, err := upload.Finish(); err != nil {
			return err
		}
	}
	return nil
}

// orders returns those with ids in [from, to), spread evenly over three years and all customers.
func orders(rng *rand.Rand, from, to int) arrow.RecordBatch {
	const maxCents = 50_000
	b := array.NewRecordBuilder(memory.DefaultAllocator, salesSchema)
	b.Reserve(to - from)
	for id := from; id < to; id++ {
		b.Field(0).(*array.Int64Builder).Append(int64(id))
		b.Field(1).(*array.Date32Builder).Append(salesFirstDay + arrow.Date32(rng.IntN(salesDays)))
		b.Field(2).(*array.Int64Builder).Append(rng.Int64N(salesCustomers))
		b.Field(3).(*array.StringBuilder).Append(salesRegions[rng.IntN(len(salesRegions))])
		b.Field(4).(*array.Decimal128Builder).Append(decimal128.FromI64(rng.Int64N(maxCents)))
	}
	return b.NewRecordBatch()
}
