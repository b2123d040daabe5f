package flightsvc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/protobuf/proto"

	"flightd/internal/commitlog"
	"flightd/internal/db"
	"flightd/internal/fault"
	"flightd/internal/txn"
)

// transactions maps Flight SQL's transaction handles to package txn's ids. ADBC begins a
// transaction as soon as the last has ended, and may then sit idle. So the real transaction, with its
// snapshot and its timeout, begins only at the first statement. Until then the handle's id is "".
type transactions struct {
	db *db.DB

	mu  sync.Mutex
	ids boundedMap[string]
	// states holds, by session id, what the server last sent to each ADBC session.
	states boundedMap[sessionState]
}

// take removes a handle and returns its id. An unknown handle is returned as the id, since a client
// may pass an id from the JSON action "begin". It needs mu.
func (t *transactions) take(handle ownedKey) (id string, known bool) {
	if id, known = t.ids.take(handle); !known {
		id = handle.key
	}
	return id, known
}

// resolve returns package txn's id for a call that names a handle, or names none.
func (t *transactions) resolve(ctx context.Context, s session, handle string) (_ string, err error) {
	// A prepared statement names the transaction in which it was prepared, so the session wins. But after
	// a restart, a session with none may only have missed the begin: the handle then stays, and fails.
	if s.exists() && s.isADBC(ctx) && (s.remembered || s.Transaction != "") {
		handle = s.Transaction
	}
	if handle == "" {
		return "", nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	key := owned(ctx, handle)
	id, known := t.take(key)
	if id == "" {
		id, err = t.db.Txns.Begin(ctx)
	}
	if known {
		t.ids.put(key, id)
	}
	return id, err
}

// end forgets a handle and passes its transaction, if it has had a statement, to commit or rollback.
func (t *transactions) end(ctx context.Context, handle string, how func(context.Context, txn.EndRequest) (txn.Ended, error)) (used bool, err error) {
	t.mu.Lock()
	id, known := t.take(owned(ctx, handle))
	t.mu.Unlock()
	if known && id == "" {
		return false, nil
	}
	_, err = how(ctx, txn.EndRequest{Transaction: id})
	return true, err
}

// rollback succeeds for a transaction that has ended, since drivers recover from an expiry by rolling back.
func (t *transactions) rollback(ctx context.Context, handle string) error {
	if _, err := t.end(ctx, handle, t.db.Txns.Rollback); !errors.Is(err, fault.ErrNotFound) && !errors.Is(err, commitlog.ErrNotPrimary) {
		return err
	}
	return nil
}

func (s *service) beginTransaction(ctx context.Context, _ *pb.ActionBeginTransactionRequest) (proto.Message, error) {
	current, err := s.sessionOf(ctx)
	if err != nil {
		return nil, err
	}
	current.Transaction, current.AwaitsBegin = rand.Text(), false
	s.transactions.mu.Lock()
	s.transactions.ids.put(owned(ctx, current.Transaction), "")
	s.transactions.mu.Unlock()
	if current.isADBC(ctx) {
		err = s.updateSession(ctx, current)
	}
	return &pb.ActionBeginTransactionResult{TransactionId: []byte(current.Transaction)}, err
}

func (s *service) endTransaction(ctx context.Context, r *pb.ActionEndTransactionRequest) (proto.Message, error) {
	switch r.Action {
	case pb.ActionEndTransactionRequest_END_TRANSACTION_COMMIT:
		return nil, s.commit(ctx, string(r.TransactionId))
	case pb.ActionEndTransactionRequest_END_TRANSACTION_ROLLBACK:
		return nil, s.transactions.rollback(ctx, string(r.TransactionId))
	}
	return nil, fault.Invalid("EndTransaction must say whether to commit or to roll back")
}

// commit is the one way for a session to leave its transaction without beginning another, which
// is how ADBC turns autocommit on. After any other end, its statements fail until the next begin.
func (s *service) commit(ctx context.Context, handle string) error {
	current, err := s.sessionOf(ctx)
	if err != nil {
		return err
	}
	used, err := s.transactions.end(ctx, handle, s.db.Txns.Commit)
	if !current.isADBC(ctx) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w. ADBC cannot use a connection after a failed commit, so open another and try again. "+
			"If each statement may commit by itself, connect with autocommit=True", err)
	}
	current.Transaction, current.AwaitsBegin = "", used
	return s.updateSession(ctx, current)
}

// closeSession frees the transaction of an ADBC connection that is closed.
func (s *service) closeSession(ctx context.Context, _ []byte, _ func(any) error) (any, error) {
	current, err := s.sessionOf(ctx)
	if err == nil && current.Transaction != "" {
		err = s.transactions.rollback(ctx, current.Transaction)
	}
	return &pb.CloseSessionResult{Status: pb.CloseSessionResult_CLOSED}, err
}
