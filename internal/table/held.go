package table

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"flightd/internal/fault"
)

// held is finished work that joins its transaction only if it is accepted. So a cluster may run a
// task any number of times, and then name the one attempt that counts.
type held struct {
	once    sync.Once
	add     func(context.Context) (Outcome, error)
	outcome Outcome
	err     error
}

// acceptable is a held, or a value that embeds one.
type acceptable interface {
	accept(context.Context) (Outcome, error)
}

// hold keeps a value until the job ends, and returns its key.
func (j *job) hold(value any) string {
	key := rand.Text()
	j.held.Store(key, value)
	return key
}

// withHeld lends use a value that an open transaction holds.
func withHeld[T, Out any](ctx context.Context, db *DB, transactionID, key string, use func(T) (Out, error)) (out Out, err error) {
	t, err := db.join(ctx, transactionID)
	if err != nil {
		return out, err
	}
	defer t.leave()
	found, _ := t.held.Load(key)
	value, ok := found.(T)
	if !ok {
		return out, fault.NotFound("the transaction holds no %q for this action; give the key that the server returned", key)
	}
	return use(value)
}

// AcceptRequest is the body of accept.
type AcceptRequest struct {
	Transaction string   `json:"transaction"`
	Held        []string `json:"held"`
}

// Accepted is the outcome of accept.
type Accepted struct {
	Outcomes []Outcome `json:"outcomes"`
}

// Accept adds held work to its transaction, each piece once however often it is named. If it
// fails, the transaction is rolled back, since some pieces may be in it.
func (db *DB) Accept(ctx context.Context, r AcceptRequest) (Accepted, error) {
	accepted := Accepted{Outcomes: []Outcome{}}
	for _, key := range r.Held {
		outcome, err := withHeld(ctx, db, r.Transaction, key, func(h acceptable) (Outcome, error) {
			return h.accept(context.WithoutCancel(ctx)) // A client whose connection broke asks again.
		})
		if err != nil {
			_, _ = db.Rollback(ctx, EndRequest{Transaction: r.Transaction}) // It may have ended already.
			return Accepted{}, err
		}
		accepted.Outcomes = append(accepted.Outcomes, outcome)
	}
	return accepted, nil
}

func (h *held) accept(ctx context.Context) (Outcome, error) {
	h.once.Do(func() {
		defer fault.Recover(&h.err)
		h.outcome, h.err = h.add(ctx)
	})
	return h.outcome, h.err
}

// KeepAliveRequest is the body of keep_alive.
type KeepAliveRequest struct {
	Transaction string `json:"transaction"`
}

// Alive is the outcome of keep_alive.
type Alive struct {
	// IdleSeconds is how long the transaction may now go unused.
	IdleSeconds float64 `json:"idle_seconds"`
}

// TransactionIdle returns how long a transaction may go unused before it is rolled back.
func (db *DB) TransactionIdle() time.Duration { return db.options.TransactionIdle }

// KeepAlive counts as a use of a transaction.
func (db *DB) KeepAlive(ctx context.Context, r KeepAliveRequest) (Alive, error) {
	t, err := db.join(ctx, r.Transaction)
	if err != nil {
		return Alive{}, err
	}
	t.leave()
	return Alive{db.options.TransactionIdle.Seconds()}, nil
}
