package conform

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform/cast"
	"flightd/internal/conform/evolve"
	"flightd/internal/conform/present"
	"flightd/internal/vec"
)

// These names have moved. They stay until their callers have.

type Presenter = present.Presenter

var (
	NewIntake     = NewConverter
	NewPresenter  = present.New
	NewDifference = vec.NewDifference
	NewSchema     = evolve.NewSchema
	Replace       = evolve.Replace
	AddColumns    = evolve.AddColumns
	WidenColumn   = evolve.WidenColumn
	BoundsFit     = evolve.BoundsFit
	Retype        = evolve.Retype
	Merge         = evolve.Merge
)

func Widen(a arrow.Array, to column.Field) (arrow.Array, error) {
	return cast.Widen(a, to.Type, to.Name)
}
