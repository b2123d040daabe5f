package cast

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
	"flightd/internal/vec"
)

// MemoryLimit bounds the memory that decoding and casting one batch may add to its own. Views,
// dictionaries and nulls all let a small message stand for gigabytes.
type MemoryLimit struct {
	Max, Used int64
	// Reserve, if set, is called before each allocation.
	Reserve func(bytes int64) error
}

// Add counts bytes that are about to be allocated.
func (m *MemoryLimit) Add(bytes int64) error {
	if m.Used += bytes; m.Used > m.Max {
		return fault.Exhausted("the batch decodes to over %d bytes; send smaller batches", m.Max)
	}
	if m.Reserve == nil {
		return nil
	}
	return m.Reserve(bytes)
}

// Caster casts the successive arrays of one column. It is for one goroutine.
type Caster struct {
	normalizer *normalizer
	to         arrow.DataType
}

// New returns a caster from a field that has passed CheckFields to a plain type.
func New(from arrow.Field, to arrow.DataType, memory *MemoryLimit) *Caster {
	return &Caster{newNormalizer(from, memory), to}
}

// Cast checks that d is well formed, and returns it as a normalized array (see normalizer) that
// may share its bytes. InColumn turns its errors into those that a client sees.
func (c *Caster) Cast(d arrow.ArrayData) (arrow.ArrayData, error) {
	if err := checkSizes(d); err != nil {
		return nil, err
	}
	d, err := c.normalizer.normalize(d, vec.Bits{})
	if err != nil {
		return nil, err
	}
	return convert(d, c.to, c.normalizer.memory)
}

// Dictionary returns the dictionary of the last array in the plain type, with its unused values.
// It returns nil if there was none, or if an unused value does not fit that type. Arrays that
// share a dictionary give the same pointer.
func (c *Caster) Dictionary() arrow.ArrayData {
	last := c.normalizer.dictionary
	if last == nil {
		return nil
	}
	if last.converted == nil {
		last.converted, _ = convert(last.values.Data(), c.to, c.normalizer.memory)
	}
	return last.converted
}
