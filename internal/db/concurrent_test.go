package db_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	. "flightd/internal/servertest"
)

// repeat runs each chore over and over until stop, which returns their first error.
func repeat(chores ...func() error) (stop func() error) {
	var stopped atomic.Bool
	var group errgroup.Group
	for _, chore := range chores {
		group.Go(func() (err error) {
			for err == nil && !stopped.Load() {
				err = chore()
			}
			return err
		})
	}
	return func() error {
		stopped.Store(true)
		return group.Wait()
	}
}

// act is what a client did at one moment: it saw the rows that match a filter, and then wrote.
type act struct {
	filter *Filter
	saw    []Row
	writes []Statement
}

var serial = porcupine.Model{
	Init: func() any { return Sorted(seed) },
	Step: func(state, input, _ any) (bool, any) {
		rows, a := state.([]Row), input.(act)
		if a.filter != nil {
			if matching, _ := a.filter.Split(rows); !slices.Equal(matching, a.saw) {
				return false, nil
			}
		}
		return true, After(rows, a.writes...)
	},
	Equal: func(a, b any) bool { return slices.Equal(a.([]Row), b.([]Row)) },
}

// A sender makes a call at some server, and may repeat it.
type sender func(call func(context.Context, Session) error) error

// errLost is a sender's answer for a transaction that ended with its server.
var errLost = errors.New("the transaction is lost")

// randomAct scans, runs a single statement, or does both in a transaction. Each of its calls is safe to repeat.
func randomAct(send sender, rng *rand.Rand) (a act, err error) {
	id := 1 + rng.Int64N(6)
	row, f := R(id, 1+rng.Int64N(2), rng.Int64N(1e6)), IDs(id, id+1)
	write := pick(rng, Append(row), Upsert(row), Merge(nil, row), Update(f, row.V), Delete(IDs(id, id)), OverwriteWhere(f, row))
	scan := func(ticket ...any) error {
		return send(func(ctx context.Context, s Session) (err error) {
			a.saw, err = s.Scan(ctx, "t", ticket...)
			return err
		})
	}
	run := func(table string, statement Statement) error {
		statement = statement.With("request_id", fmt.Sprint(rng.Uint64()))
		return send(func(ctx context.Context, s Session) error {
			_, err := s.Run(ctx, table, statement)
			return err
		})
	}
	switch rng.IntN(3) {
	case 0:
		a.filter, err = &All, scan()
		return a, err
	case 1:
		return act{writes: []Statement{write}}, run("t", write)
	}
	var transaction string
	if err := send(func(ctx context.Context, s Session) (err error) {
		transaction, err = s.TryBegin(ctx)
		return err
	}); err != nil {
		return a, err
	}
	a = act{filter: new(IDs(7-id, 7-id)), writes: []Statement{write, Update(IDs(11, 11), 1)}[:1+rng.IntN(2)]}
	err = scan("where", a.filter.SQL, "transaction", transaction)
	for i := 0; i < len(a.writes) && err == nil; i++ {
		err = run("t", a.writes[i].In(transaction))
	}
	if err == nil {
		if err = run("", Action("commit").In(transaction)); status.Code(err) == codes.Aborted {
			return act{}, nil
		}
	}
	if errors.Is(err, errLost) {
		return act{}, nil
	}
	return a, err
}

// timeline is the acts of concurrent clients.
type timeline struct {
	clock      atomic.Int64
	mu         sync.Mutex
	operations []porcupine.Operation
}

func (h *timeline) record(do func() (act, error)) error {
	call := h.clock.Add(1)
	a, err := do()
	operation := porcupine.Operation{Input: a, Call: call, Return: h.clock.Add(1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, operation)
	return err
}

// requireLinearizable takes the rows that are left at the end.
func (h *timeline) requireLinearizable(t *testing.T, rows []Row) {
	require.NoError(t, h.record(func() (act, error) { return act{filter: &All, saw: rows}, nil }))
	require.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(serial, h.operations, 5*time.Minute))
}

func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		s := Start(t, backend)
		fill(s, "t", "auto_optimize", true, "retain_seconds", 0)
		stop := repeat(func() error { return s.Try("t", Optimize()) })
		var h timeline
		var clients errgroup.Group
		for client := range 5 {
			session, rng := Connect(t, s.Address), rand.New(rand.NewPCG(uint64(client), 0))
			send := func(call func(context.Context, Session) error) error { return call(t.Context(), session) }
			clients.Go(func() (err error) {
				for i := 0; i < 100 && err == nil; i++ {
					err = h.record(func() (act, error) { return randomAct(send, rng) })
				}
				return err
			})
		}
		require.NoError(t, errors.Join(clients.Wait(), stop()))
		h.requireLinearizable(t, s.Rows("t"))
		s.RequireClean("t")
	})
}

func TestOptimizeAndStatementsFinishUnderConstantIngest(t *testing.T) {
	s := filled(t)
	var appended atomic.Int64
	ingest := func() error {
		appended.Add(2)
		return s.Try("t", Append(R(100, 1, 0), R(101, 2, 0)))
	}
	var deleted atomic.Int64
	stop := repeat(ingest, ingest, func() error {
		outcome, err := s.Run(t.Context(), "t", Delete(IDs(101, 101)))
		deleted.Add(outcome.Rows)
		return err
	})
	const rounds = 8
	rewrites := 0
	for range rounds {
		s.Must("t", Update(IDs(1, 100), 1))
		rewrites += min(1, s.Must("t", Optimize()).FilesRemoved)
	}
	require.NoError(t, stop())
	require.Equal(t, rounds, rewrites)
	require.Equal(t, After(seed, Update(All, rounds)), s.Rows("t", "where", "id < 100"))
	require.Len(t, s.Rows("t", "where", "id >= 100"), int(appended.Load()-deleted.Load()))
	s.RequireClean("t")
}

func TestBackgroundWorkFailsNoWrite(t *testing.T) {
	all := tests{}
	for _, kind := range []string{"optimize", "update", "delete"} {
		all[kind] = func(t *testing.T, s *Server, name string) {
			statement := writeOf(kind, targets[sameRow], 100)
			commit := inTransaction(s, name, statement.With("expected_version", 3))
			awaitBackgroundOptimize(s, name)
			require.NoError(t, commit())
			require.Equal(t, After(seed, statement), s.Rows(name))
		}
	}
	all["under the scope that it began with"] = func(t *testing.T, s *Server, name string) {
		s.Must(name, alter("properties", object{"conflict_scope": "partition"}))
		commit := inTransaction(s, name, Delete(IDs(3, 3)))
		s.Must(name, alter("properties", object{"conflict_scope": "rows"}))
		awaitBackgroundOptimize(s, name)
		require.NoError(t, commit())
		require.Equal(t, After(seed, Delete(IDs(3, 3))), s.Rows(name))
	}
	scenarios(t, all)
}

func awaitBackgroundOptimize(s *Server, name string) {
	s.Must(name, alter("properties", object{"auto_optimize": true}))
	require.Eventually(s.T, func() bool { return s.Describe(name).Files == 2 }, time.Minute, 50*time.Millisecond)
}
