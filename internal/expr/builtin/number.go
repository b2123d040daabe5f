package builtin

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/term"
	"flightd/internal/expr/vector"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// onFloats returns both forms of a function of floats, whose result is rounded to typ.
func onFloats(typ arrow.DataType, f func(float64) float64) (eval.UnaryFunc, vector.Loop) {
	if double := f; vec.Width(typ) < 8 {
		f = func(x float64) float64 { return float64(float32(double(x))) }
	}
	return func(v value.Value) (value.Value, error) { return value.Float(f(v.Float())), nil }, vector.MapFloats(f)
}

// onExact returns both forms of a function of exact numbers whose result must fit typ. Only f is needed:
// onDigits does the same to digits that fit an int64, or returns false.
func onExact(t term.Term, typ arrow.DataType, f func(value.Value) value.Value, onDigits func(int64) (int64, bool)) (eval.UnaryFunc, vector.Loop) {
	limits, compute, check := value.RangeOf(typ), vector.MapInts(t.Scale(), value.UnitOf(typ).Scale, onDigits), vector.Cast(typ, typ)
	apply := func(v value.Value) (value.Value, error) {
		if v = f(v); !limits.Contains(v) {
			return v, term.Overflow(v, term.DoubleType, typ)
		}
		return v, nil
	}
	return apply, func(s *vector.Scratch, v vector.Vector) (vector.Vector, bool) {
		if v, ok := compute(s, v); ok {
			return check(s, v)
		}
		return v, false
	}
}

func abs(c call) (term.Term, error) {
	t := c.args[0]
	if typ := term.FloatTypeOf(t); typ != nil {
		apply, loop := onFloats(typ, math.Abs)
		return t.ApplyLoop(typ, c.at, apply, loop)
	}
	apply, loop := onExact(t, t.Type, magnitude, func(n int64) (int64, bool) { return max(n, -n), n != math.MinInt64 })
	return t.ApplyLoop(t.Type, c.at, apply, loop)
}

func magnitude(v value.Value) value.Value { return value.Multiply(v, signOf(v)) }

func signOf(v value.Value) value.Value { return value.Int(int64(value.Compare(v, value.Int(0)))) }

// sign gives 0 for NaN, as DuckDB does.
func sign(c call) (term.Term, error) {
	return c.args[0].Apply(arrow.PrimitiveTypes.Int8, c.at, func(v value.Value) (value.Value, error) {
		f := v.Float()
		return value.Int(int64(vec.Bit(f > 0)) - int64(vec.Bit(f < 0))), nil
	})
}

// classifyFloat binds isnan, isinf and isfinite.
func classifyFloat(c call) (term.Term, error) {
	holds := map[string]func(value.Value) bool{
		"isnan":    func(v value.Value) bool { return math.IsNaN(v.Float()) },
		"isinf":    func(v value.Value) bool { return math.IsInf(v.Float(), 0) },
		"isfinite": value.Value.IsFinite,
	}[c.name]
	return c.args[0].Apply(term.BooleanType, c.at, func(v value.Value) (value.Value, error) { return value.Bool(holds(v)), nil })
}

// roundToWhole binds floor and ceil. As in DuckDB, an integer becomes a double.
func roundToWhole(c call) (term.Term, error) {
	t, f, direction := c.args[0], math.Ceil, value.Ceiling
	if c.name == "floor" {
		f, direction = math.Floor, value.Floor
	}
	typ := term.FloatTypeOf(t)
	if typ == nil && t.Kind() == value.KindDecimal {
		return roundExact(t, 0, direction, c.at)
	} else if typ == nil {
		typ = term.DoubleType
	}
	apply, loop := onFloats(typ, f)
	return t.ApplyMonotonic(typ, c.at, apply, loop, nil)
}

// maxRoundDigits is past the digits of every type, on both sides of the point.
const maxRoundDigits = 400

func round(c call) (term.Term, error) {
	t, digits := c.args[0], value.Int(0)
	if len(c.args) > 1 {
		var fixed bool
		if digits, fixed = c.args[1].Constant(); !fixed {
			return roundByRow(c)
		} else if digits.IsNull() {
			return term.Null(t.Type, c.at), nil
		}
	}
	places := clamp(digits, maxRoundDigits)
	if typ := term.FloatTypeOf(t); typ != nil {
		apply, loop := onFloats(typ, function.Round(int(places)))
		return t.ApplyMonotonic(typ, c.at, apply, loop, nil)
	}
	return roundExact(t, min(int32(places), t.Scale()), value.Nearest, c.at)
}

// roundByRow binds round with digits that vary. That of a decimal would have no one type.
func roundByRow(c call) (term.Term, error) {
	typ := term.FloatTypeOf(c.args[0])
	if typ == nil {
		return term.Term{}, c.args[1].Position.Invalid("the digits of round must be a constant, unless it rounds a float")
	}
	return term.ApplyBinary(c.args[0], c.args[1], typ, c.at, func(x, digits value.Value) (value.Value, error) {
		return value.Float(value.RoundFloat(function.Round(int(clamp(digits, maxRoundDigits)))(x.Float()), vec.Width(typ))), nil
	})
}

// roundExact rounds an integer or a decimal to no more places than it has. They may be negative.
func roundExact(t term.Term, places int32, direction value.Rounding, at syntax.Position) (term.Term, error) {
	typ, scale := t.Type, max(places, 0)
	if decimal, ok := typ.(arrow.DecimalType); ok {
		typ = term.DecimalType(decimal.GetPrecision(), scale)
	} else if arrow.IsUnsignedInteger(typ.ID()) {
		typ = term.ArithmeticType(t, "+", t)
	}
	rounded := func(v value.Value) value.Value { return v.Rescale(places, direction).Rescale(scale, direction) }
	apply, loop := onExact(t, typ, rounded, function.RoundDigits(t.Scale()-places, scale-places, direction))
	return t.ApplyMonotonic(typ, at, apply, loop, nil)
}

func floatFunction(c call) (term.Term, error) {
	apply, loop := onFloats(term.DoubleType, function.Floats[c.name])
	return c.args[0].ApplyLoop(term.DoubleType, c.at, apply, loop)
}

func power(c call) (term.Term, error) {
	return term.ApplyBinary(c.args[0], c.args[1], term.DoubleType, c.at, func(x, y value.Value) (value.Value, error) {
		return value.Float(math.Pow(x.Float(), y.Float())), nil
	})
}
