package syntax

import "fmt"

// Position locates part of an expression in its source, for errors.
type Position struct {
	Source string
	Offset int
}

// Wrap adds the position to an error.
func (p Position) Wrap(err error) error { return ErrorAt(p.Source, p.Offset, err) }

// Invalid returns an error at the position.
func (p Position) Invalid(format string, args ...any) error {
	return p.Wrap(fmt.Errorf(format, args...))
}
