package budget

import (
	"context"

	"github.com/dustin/go-humanize"

	"flightd/internal/fault"
)

// Pool is the memory of work that needs what it needs, and may learn that as it goes. Beyond its
// size it borrows up to half of the rewrites' lane while that is idle.
//
// One grant at a time may overdraw the pool, in order of arrival. So work larger than the pool can
// run, large work does not starve, and holders who all want more do not deadlock.
type Pool struct {
	share
	debtor *Grant
}

func (p *Pool) borrowed() int64 { return max(0, p.used-p.size) }

func (p *Pool) room() int64 {
	lender := p.budget.Rewrites
	return max(0, p.size-p.used) + min(lender.size/2, lender.size-lender.used) - p.budget.sum((*Pool).borrowed)
}

// Room returns how much is free now.
func (p *Pool) Room() int64 {
	p.budget.mu.Lock()
	defer p.budget.mu.Unlock()
	return p.room()
}

// Grant is what one piece of work holds of a pool. It is safe for concurrent use.
type Grant struct {
	pool *Pool
	held int64
}

// NewGrant returns a grant that holds nothing.
func (p *Pool) NewGrant() *Grant { return &Grant{pool: p} }

// Held returns the size of the grant.
func (g *Grant) Held() int64 {
	g.pool.budget.mu.Lock()
	defer g.pool.budget.mu.Unlock()
	return g.held
}

// Grow waits for more bytes. No grant, nor all overdrafts together, may pass half of the memory.
func (g *Grant) Grow(ctx context.Context, bytes int64) error {
	p, most := g.pool, g.pool.budget.total/2
	if bytes > most-g.Held() {
		return fault.Exhausted("the request needs over %s for %s, which is half of the server's --memory; send it in smaller parts",
			humanize.IBytes(uint64(most)), p.name)
	}
	return p.await(ctx, func() bool {
		switch {
		case bytes <= p.room():
			p.used += bytes
		case (p.debtor == nil || p.debtor == g) && p.budget.sum(func(p *Pool) int64 { return p.overdrawn })+bytes <= most:
			p.debtor, p.overdrawn = g, p.overdrawn+bytes
		default:
			return false
		}
		g.held += bytes
		return true
	})
}

// Shrink returns bytes, or all that the grant holds if that is less.
func (g *Grant) Shrink(bytes int64) {
	if bytes == 0 {
		return
	}
	p := g.pool
	p.budget.change(func() {
		bytes = min(bytes, g.held)
		g.held -= bytes
		if p.debtor == g {
			repaid := min(bytes, p.overdrawn)
			if bytes, p.overdrawn = bytes-repaid, p.overdrawn-repaid; p.overdrawn == 0 {
				p.debtor = nil
			}
		}
		p.used -= bytes
	})
}

// Release returns all that the grant holds.
func (g *Grant) Release() { g.Shrink(g.Held()) }

// Lend returns a context in which Borrow finds the grant.
func (g *Grant) Lend(ctx context.Context) context.Context { return context.WithValue(ctx, g.pool, g) }

// Borrow starts a loan on the grant that was lent to ctx, or on a new one. Work that had two
// grants of one pool could wait for itself.
func (p *Pool) Borrow(ctx context.Context) *Loan {
	g, lent := ctx.Value(p).(*Grant)
	if !lent {
		g = p.NewGrant()
	}
	return &Loan{ctx: ctx, grant: g}
}

// Loan is the part of a grant that serves one purpose. It is for one goroutine.
type Loan struct {
	ctx   context.Context
	grant *Grant
	bytes int64
}

// Take waits for more bytes.
func (l *Loan) Take(bytes int64) error {
	err := l.grant.Grow(l.ctx, bytes)
	if err == nil {
		l.bytes += bytes
	}
	return err
}

// Repay returns all that was taken. The loan may then be used again.
func (l *Loan) Repay() {
	l.grant.Shrink(l.bytes)
	l.bytes = 0
}
