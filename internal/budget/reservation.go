package budget

import (
	"context"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"flightd/internal/fault"
)

// Purpose says what memory is for.
//
// When a pool is full, one call for each purpose may exceed it. So a batch larger than the pool can be uploaded,
// even while slow readers hold all the memory of scans.
//
// INVARIANT: a call that waits holds no memory for a later purpose, or releases it when the pool is Contended.
// This rules out deadlock: the call that exceeds the pool for the last purpose waits for nobody, so it finishes,
// and then the one for the purpose before it can.
type Purpose int

// The purposes, in the order in which a call takes them.
const (
	Requests Purpose = iota
	Keys
	Scans
	Batches
	Uploads
	// Spillable is the one purpose of the pool of that name.
	Spillable
	purposes
)

var purposeNames = [purposes]string{"requests and filters", "merges and upserts", "scans", "incoming batches", "uploads"}

// account is what all the reservations of one call hold, by purpose.
type account [purposes]int64

// ForCall returns a context whose reservations count as one call's, so that none of them waits
// for another. end releases what they still hold.
func (p *Pool) ForCall(ctx context.Context) (_ context.Context, end func()) {
	call := new(account)
	return context.WithValue(ctx, p, call), func() {
		p.change(func() {
			for purpose, held := range call {
				(&Reservation{p, call, Purpose(purpose), held}).add(-held)
			}
		})
	}
}

// HeldBy returns what the call of ctx holds.
func (p *Pool) HeldBy(ctx context.Context) int64 {
	return locked(p, func() (bytes int64) {
		for _, held := range p.account(ctx) {
			bytes += held
		}
		return bytes
	})
}

func (p *Pool) account(ctx context.Context) *account {
	if call, ok := ctx.Value(p).(*account); ok {
		return call
	}
	return new(account)
}

// Reservation is memory that one piece of work holds. It is safe for concurrent use.
type Reservation struct {
	pool    *Pool
	call    *account
	purpose Purpose
	held    int64
}

// Reserve returns an empty reservation, which belongs to the call of ctx if there is one.
func (p *Pool) Reserve(ctx context.Context, purpose Purpose) *Reservation {
	return &Reservation{pool: p, call: p.account(ctx), purpose: purpose}
}

// Held returns the size of the reservation.
func (r *Reservation) Held() int64 { return locked(r.pool, func() int64 { return r.held }) }

// Grow waits for more bytes, for at most the budget's AdmissionTimeout. It refuses at once if the call would
// hold over half of all memory for one purpose.
func (r *Reservation) Grow(ctx context.Context, bytes int64) error {
	p, most := r.pool, r.pool.budget.total/2
	if bytes > most-locked(p, func() int64 { return r.call[r.purpose] }) {
		advice := "send it in smaller parts"
		if r.purpose == Scans {
			advice = "read fewer columns, or give the server more"
		}
		return fault.Exhausted("the request needs over %s for %s, which is half of the server's --memory; %s",
			humanize.IBytes(uint64(most)), purposeNames[r.purpose], advice)
	}
	return r.await(ctx, func() bool {
		if e := &p.excess[r.purpose]; bytes > p.free() {
			if e.call != nil && e.call != r.call {
				return false
			}
			*e = excess{r.call, e.bytes + bytes}
		}
		r.add(bytes)
		return true
	})
}

// TryGrow takes bytes that the work can do without, such as for reading ahead. It fails if that would leave less
// free than the reservation holds, or if work of the same purpose is waiting.
func (r *Reservation) TryGrow(bytes int64) (ok bool) {
	p := r.pool
	p.change(func() {
		if ok = r.held+bytes <= p.free()-bytes && !p.hasWaiter(r.purpose); ok {
			r.add(bytes)
		}
	})
	return ok
}

// GrowUpTo is for work that can spill. It waits until least bytes are free, and takes up to most.
func (r *Reservation) GrowUpTo(ctx context.Context, least, most int64) error {
	return r.await(ctx, func() bool {
		bytes := min(most, r.pool.free())
		fits := bytes >= min(least, most)
		if fits {
			r.add(bytes)
		}
		return fits
	})
}

// GrowOrSpill is for a query's groups and sorted rows. It never waits: if it returns false, the query must spill.
//
// A query may hold half of what other work leaves of the pool. As an OPTIMIZE may leave nothing for hours, a query
// may also hold an eighth of the pool until that is overdrawn by a quarter, and leastQueryBytes in any case.
func (r *Reservation) GrowOrSpill(bytes int64) (ok bool) {
	const leastQueryBytes = 1 << 20
	p := r.pool
	p.change(func() {
		held := r.held + bytes
		ok = held <= leastQueryBytes ||
			held <= p.size/8 && p.used+bytes <= p.size+p.size/4 ||
			held <= p.free()-bytes && !p.hasWaiter(r.purpose)
		if ok {
			r.add(bytes)
		}
	})
	return ok
}

// Adjust changes the size without waiting: to give bytes back, or to correct an estimate.
func (r *Reservation) Adjust(bytes int64) { r.pool.change(func() { r.add(bytes) }) }

// Release gives everything back. The reservation may then grow again.
func (r *Reservation) Release() { r.pool.change(func() { r.add(-r.held) }) }

func (r *Reservation) add(bytes int64) {
	bytes = max(bytes, -min(r.held, r.call[r.purpose])) // The call's end may have released it.
	r.held += bytes
	r.call[r.purpose] += bytes
	r.pool.used += bytes
	if e := &r.pool.excess[r.purpose]; e.call == r.call && bytes < 0 {
		if e.bytes += bytes; e.bytes <= 0 {
			*e = excess{}
		}
	}
}

// await queues until take succeeds.
func (r *Reservation) await(ctx context.Context, take func() bool) (err error) {
	p, w := r.pool, &waiter{r.purpose, take, make(chan struct{})}
	p.change(func() { p.waiting = append(p.waiting, w) })
	select {
	case <-w.done:
		return nil
	default:
	}
	var late <-chan time.Time
	if r.purpose != Spillable {
		late = time.After(p.budget.AdmissionTimeout)
	}
	select {
	case <-w.done:
		return nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-late:
		err = fault.Exhausted("the server is busy: its memory for %s was still taken after %v; try again, or give it more --memory",
			purposeNames[r.purpose], p.budget.AdmissionTimeout)
	}
	p.change(func() {
		if i := slices.Index(p.waiting, w); i >= 0 {
			p.waiting = slices.Delete(p.waiting, i, i+1)
		} else {
			err = nil // It was served meanwhile.
		}
	})
	return err
}
