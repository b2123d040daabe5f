package vec

// Packer regroups a stream of batches: it cuts large ones and joins small ones, in order.
// A batch that is over half of a limit passes without a copy.
type Packer struct {
	MaxRows  int
	MaxBytes int64
	// EnoughBytes, if set, is a size at which a batch is not worth copying to join it to others.
	EnoughBytes int64
	// JoinBytes, if set, is a size at which joined batches are emitted, though the limits would allow more.
	JoinBytes int64
	Emit      func(Batch) error
	// Later, if set, lets the packer reuse memory. It must call release once no batch that was emitted is in use.
	Later func(release func())

	pending []Batch
	// arenas hold the pending batches.
	arenas            []*Arena
	rows              int
	bytes, arenaBytes int64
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
		if enough || p.JoinBytes > 0 && p.bytes >= p.JoinBytes || piece.Rows > p.MaxRows/2 || bytes > p.MaxBytes/2 {
			if err := p.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// AddIn is Add for a batch in an arena, which the packer releases. If that is not nil, Later must be set, and so must
// EnoughBytes, or the end of a batch could be joined, and its arena released, while its start is being sent.
func (p *Packer) AddIn(b Batch, arena *Arena) error {
	if err := p.Add(b); err != nil || arena == nil {
		return err
	}
	if len(p.pending) == 0 {
		p.Later(arena.Release)
		return nil
	}
	// A few rows may be in a large arena.
	if p.arenas, p.arenaBytes = append(p.arenas, arena), p.arenaBytes+int64(arena.Size()); p.arenaBytes > p.MaxBytes {
		return p.Flush()
	}
	return nil
}

// Pending returns how many rows have been added and not yet emitted.
func (p *Packer) Pending() int { return p.rows }

// Flush emits the pending rows.
func (p *Packer) Flush() error {
	batches, arenas, bytes := p.pending, p.arenas, p.bytes
	p.pending, p.arenas, p.rows, p.bytes, p.arenaBytes = nil, nil, 0, 0, 0
	if len(batches) == 0 {
		return nil
	}
	joined := batches[0]
	if len(batches) > 1 {
		var arena *Arena
		if p.Later != nil {
			arena = GetArenaFor(bytes)
		}
		joined = concatBatches(arena, batches)
		for _, copied := range arenas {
			copied.Release()
		}
		if arenas = nil; arena != nil {
			arenas = []*Arena{arena}
		}
	}
	if err := p.Emit(joined); err != nil {
		return err
	}
	for _, arena := range arenas {
		p.Later(arena.Release)
	}
	return nil
}
