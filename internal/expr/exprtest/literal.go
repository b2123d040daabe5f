package exprtest

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/testgen"
)

// literal returns a constant for c: mostly one of its values or a near miss.
func (g *generator) literal(c operand) (string, Cell) {
	value := pick(g.rng, c.cells...)
	if value == nil || g.rng.IntN(4) == 0 {
		value = Cells(testgen.Array(g.rng, c.typ, 1))[0]
	}
	switch value := value.(type) {
	case float64:
		return quote(strconv.FormatFloat(value, 'e', -1, 64)), value
	case string:
		if value += pick(g.rng, "", "", "", "\x00", "z"); c.typ.ID() != arrow.STRING {
			return fmt.Sprintf("X'%x'", value), value
		}
		return quote(value), value
	case *big.Rat:
		if c.typ.ID() == arrow.BOOL {
			return strconv.FormatBool(value.Sign() != 0), value
		}
		miss := big.NewRat(pick[int64](g.rng, 0, 0, 0, 0, 1, -1, 10, -10, 10_000), 10)
		return exactLiteral(c.typ, miss.Add(value, miss.Mul(miss, stepOf(c.typ))))
	}
	return "NULL", nil
}

// exactLiteral gives NULL for a time that has no spelling.
func exactLiteral(t arrow.DataType, value *big.Rat) (string, Cell) {
	if arrow.IsInteger(t.ID()) || arrow.IsDecimal(t.ID()) {
		digits, _ := value.FloatPrec()
		return value.FloatString(digits), value
	}
	nanos := new(big.Rat).Mul(value, big.NewRat(1e9, 1))
	seconds, rest := new(big.Int).DivMod(nanos.Num(), big.NewInt(1e9), new(big.Int))
	instant := time.Unix(seconds.Int64(), rest.Int64()).UTC()
	switch id := t.ID(); {
	case !nanos.IsInt():
	case id == arrow.DURATION:
		return quote(value.FloatString(9) + " seconds"), value
	case id == arrow.TIME32 || id == arrow.TIME64:
		if seconds.Sign() >= 0 && seconds.Int64() < 86400 {
			return quote(instant.Format("15:04:05.999999999")), value
		}
	case seconds.BitLen() < 54:
		return quote(instant.Format(time.RFC3339Nano)), value
	}
	return "NULL", nil
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
