package predicate

import (
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// columnLoop is memberLoop for a column in any encoding.
func columnLoop(t arrow.DataType, set Set) func(vec.Column, []int32) []int32 {
	plain := memberLoop(t, set)
	narrow := func() loop { return plain }
	if !value.StoredAsInteger(t) || t.ID() == arrow.UINT64 {
		// Some of the type's values are beyond int64, though none in a narrow column is.
		narrow = sync.OnceValue(func() loop { return memberLoop(arrow.PrimitiveTypes.Int64, set.stored(t)) })
	}
	return func(c vec.Column, rows []int32) []int32 {
		switch {
		case c.Entries != nil:
			return keepCodes(c, plain, rows)
		case c.Narrow():
			return narrow()(c.Values, rows)
		}
		return plain(c.Values, rows)
	}
}

// keepCodes tests each entry of a dictionary once, and keeps the rows that have the code of a member.
func keepCodes(c vec.Column, test loop, rows []int32) []int32 {
	scratch, entries := vec.GetArena(), c.Entries.Len()
	defer scratch.Release()
	members := test(c.Entries, vec.AppendRows(vec.Alloc[int32](scratch, entries)[:0], entries))
	switch {
	case len(members) == 0:
		return rows[:0]
	case vec.IsRange(members):
		return keepIntegers[uint16](c.Values.Data(), &wordSet{base: uint64(members[0]), width: uint64(len(members))}, rows)
	}
	isMember, codes, n := vec.Alloc[uint8](scratch, entries), vec.Values[uint16](c.Values.Data()), 0
	clear(isMember)
	for _, code := range members {
		isMember[code] = 1
	}
	for _, row := range rows {
		rows[n] = row
		n += int(isMember[codes[row]])
	}
	return rows[:n]
}
