package budget

import "context"

// Grant is the reservation that a job keeps for its upserts' keys.
type Grant = Reservation

// NewGrant returns an empty reservation for upserts' keys, which belongs to no call.
func (p *Pool) NewGrant() *Grant { return p.Reserve(context.Background(), Keys) }
