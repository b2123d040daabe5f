package eval

import "flightd/internal/value"

// Parsing is a cast from strings to timestamps. It has its own type so that it can be redone in a zone.
type Parsing struct {
	Unary
	Lenient bool // as in TRY_CAST
}

// MakeLenient makes each step of a chain of unary evaluators give NULL in place of its errors. The chain
// leads from e through their operands, and ends before end.
func MakeLenient(e, end Evaluator) {
	for e != end {
		if p, ok := e.(*Parsing); ok {
			p.Lenient = true
		}
		step := e.(unaryLike).base()
		strict := step.Apply
		step.Apply = func(v value.Value) (value.Value, error) {
			if v, err := strict(v); err == nil {
				return v, nil
			}
			return value.Value{}, nil
		}
		e = step.Operand
	}
}

// Localization converts instants to local times. It has its own type so that a comparison can find the zone.
type Localization struct {
	*Monotonic
	Zone value.Zone
}
