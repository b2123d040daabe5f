package vec

// Packer regroups a stream of batches: it cuts large ones and joins small ones, in order.
// A batch that is over half of a limit passes without a copy.
type Packer struct {
	MaxRows  int
	MaxBytes int64
	// EnoughBytes, if set, is a size at which a batch is not worth copying to join it to others.
	EnoughBytes int64
	Emit        func(Batch) error

	pending []Batch
	rows    int
	bytes   int64
}

// Add takes a batch, and emits what is ready.
func (p *Packer) Add(b Batch) error {
	for piece := range b.Split(p.MaxRows, p.MaxBytes) {
		bytes := piece.Bytes()
		// A slice that stayed pending would keep its whole batch in memory.
		enough := p.EnoughBytes > 0 && (bytes >= p.EnoughBytes || piece.Rows < b.Rows)
		if enough || p.rows+piece.Rows > p.MaxRows || p.bytes+bytes > p.MaxBytes {
			if err := p.Flush(); err != nil {
				return err
			}
		}
		p.pending, p.rows, p.bytes = append(p.pending, piece), p.rows+piece.Rows, p.bytes+bytes
		if enough || piece.Rows > p.MaxRows/2 || bytes > p.MaxBytes/2 {
			if err := p.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Flush emits the pending rows.
func (p *Packer) Flush() error {
	batches, rows := p.pending, p.rows
	p.pending, p.rows, p.bytes = nil, 0, 0
	if rows == 0 {
		return nil
	}
	return p.Emit(ConcatBatches(batches))
}
