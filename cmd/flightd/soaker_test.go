package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"flightd/internal/client"
	. "flightd/internal/servertest"
	"flightd/internal/wire"
)

// The soak's tables, each with its invariant.
const (
	// In ownedTable each client knows exactly the rows with its own p.
	ownedTable = "owned"
	// In bankTable transactions move amounts between accounts, whose sum stays 0.
	bankTable, accounts = "bank", 200
	// In bulkTable ranges are written again and again with the same rows.
	bulkTable, bulkRows = "bulk", 100_000
)

// errWrong marks an answer that breaks an invariant.
var errWrong = errors.New("wrong answer")

func bulk(from, to int64) (rows []Row) {
	for id := from; id < to; id++ {
		rows = append(rows, R(id, id%7, id*id%1009))
	}
	return rows
}

func loadSoak(s Session) {
	create := Create("auto_optimize", true, "retain_seconds", 2).With("cluster_by", "id")
	var balances []Row
	for id := range int64(accounts) {
		balances = append(balances, R(id, 0, 0))
	}
	s.Must(ownedTable, create)
	s.Must(bankTable, create, Append(balances...))
	s.Must(bulkTable, create, Append(bulk(0, bulkRows)...))
}

// soaker is one client, on a connection of its own.
type soaker struct {
	Session
	connection *grpc.ClientConn
	address    string
	replica    Session
	p          int64
	own        Filter
	rows       []Row
	// unsettled is a write to ownedTable whose outcome is not known.
	unsettled *Statement
	counts    map[string]int
}

func newSoaker(t *testing.T, address string, replica Session, p int64) *soaker {
	return &soaker{Session: Session{T: t}, address: address, replica: replica, p: p, own: InPartition(p), counts: map[string]int{}}
}

// dial keeps the connection, which unlike a Flight client may be closed under a call.
func (s *soaker) dial() (err error) {
	codec := grpc.WithDefaultCallOptions(grpc.ForceCodecV2(wire.Codec()))
	if s.connection, err = grpc.NewClient(s.address, grpc.WithTransportCredentials(insecure.NewCredentials()), codec); err == nil {
		s.Client = &client.Client{Client: flight.NewClientFromConn(s.connection, nil)}
	}
	return err
}

var soakMix = []struct {
	name   string
	weight int
	run    func(*soaker, context.Context) error
}{
	{"write own rows", 25, (*soaker).write},
	{"read own rows", 12, (*soaker).read},
	{"sum own rows", 8, (*soaker).sum},
	{"transfer", 10, (*soaker).transfer},
	{"audit", 5, func(s *soaker, ctx context.Context) error { return audit(ctx, s.Session) }},
	{"audit the replica", 5, func(s *soaker, ctx context.Context) error { return audit(ctx, s.replica) }},
	{"read a range", 13, (*soaker).readRange},
	{"group a range", 8, (*soaker).groupRange},
	{"top of a range", 4, (*soaker).topOfRange},
	{"rewrite a range", 3, (*soaker).rewriteRange},
	{"leave a scan unread", 4, (*soaker).glance},
	{"optimize or vacuum", 2, (*soaker).maintain},
	{"create and drop", 1, (*soaker).createAndDrop},
}

func (s *soaker) run(turns <-chan time.Time, stop <-chan struct{}) error {
	if err := s.dial(); err != nil {
		return err
	}
	defer func() { _ = s.connection.Close() }()
	for {
		select {
		case <-stop:
			return nil
		case <-turns:
		}
		i := 0
		for draw := mathrand.N(100); draw >= soakMix[i].weight; i++ {
			draw -= soakMix[i].weight
		}
		s.counts[soakMix[i].name]++
		if err := cmp.Or(s.attempt(soakMix[i].run), s.settle()); err != nil {
			return fmt.Errorf("client %d, %s: %w", s.p, soakMix[i].name, err)
		}
	}
}

// attempt runs an operation. One in ten is cancelled or loses its connection, mostly midway.
func (s *soaker) attempt(operation func(*soaker, context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	connection, fate := s.connection, mathrand.N(20)
	if interruptions := []func(){cancel, func() { _ = connection.Close() }}; fate < len(interruptions) {
		defer time.AfterFunc(mathrand.N(3*time.Millisecond), interruptions[fate]).Stop()
	}
	switch err = operation(s, ctx); {
	case errors.Is(err, errWrong):
	case fate == 0 && err != nil:
		s.counts["~ cancelled"]++
		err = nil
	case fate == 1:
		s.counts["~ disconnected"]++
		err = s.dial()
		_ = connection.Close()
	case status.Code(err) == codes.Aborted:
		s.counts["~ conflicts"]++
		err = nil
	}
	return err
}

func (s *soaker) write(ctx context.Context) error {
	id := 100*s.p + mathrand.Int64N(30)
	rows := []Row{R(id, s.p, mathrand.Int64N(1e9)), R(id+7, s.p, 0)}
	options := []Statement{
		Append(rows...), Append(rows...), Upsert(rows...), Merge(new(s.own.And(Below(1000))), rows...),
		Update(s.own, 1), Delete(IDs(id, id+9)), OverwriteWhere(s.own, rows...),
	}
	s.unsettled = new(options[mathrand.N(len(options))].With("request_id", rand.Text()))
	return s.send(ctx)
}

func (s *soaker) send(ctx context.Context) error {
	outcome, err := s.Run(ctx, ownedTable, *s.unsettled)
	if err == nil {
		s.rows, s.unsettled = After(s.rows, *s.unsettled), nil
	}
	if outcome.Replayed {
		s.counts["~ replayed"]++
	}
	return err
}

// settle sends an interrupted write again. It must count once, whatever became of the first.
func (s *soaker) settle() error {
	if s.unsettled == nil {
		return nil
	}
	return s.send(context.Background())
}

// expect checks the rows of a ticket, whose keys and values alternate.
func (s *soaker) expect(ctx context.Context, want []Row, table string, ticket ...any) error {
	rows, err := s.Scan(ctx, table, ticket...)
	if err == nil && !slices.Equal(rows, want) {
		return fmt.Errorf("%w: %d rows for %v, and not the %d expected", errWrong, len(rows), ticket, len(want))
	}
	return err
}

func (s *soaker) read(ctx context.Context) error {
	return s.expect(ctx, s.rows, ownedTable, "where", s.own.SQL)
}

// expectTotals checks the count of some rows, and their sum of v, for each p.
func (s *soaker) expectTotals(ctx context.Context, table string, f Filter, rows []Row) error {
	totals := map[int64]Row{}
	for _, row := range rows {
		totals[row.P] = R(totals[row.P].ID+1, row.P, totals[row.P].V+row.V)
	}
	return s.expect(ctx, Sorted(slices.Collect(maps.Values(totals))), "",
		"sql", fmt.Sprintf("SELECT count(*), p, CAST(sum(v) AS BIGINT) FROM %s WHERE %s GROUP BY p", table, f.SQL))
}

func (s *soaker) sum(ctx context.Context) error {
	return s.expectTotals(ctx, ownedTable, s.own, s.rows)
}

func (s *soaker) transfer(ctx context.Context) error {
	id, err := s.TryBegin(ctx)
	amount := mathrand.Int64N(1000)
	for _, by := range []int64{amount, -amount} {
		if account := mathrand.Int64N(accounts); err == nil {
			_, err = s.Run(ctx, bankTable, Update(IDs(account, account), by).In(id))
		}
	}
	if err == nil && mathrand.N(10) > 0 { // The others are left to expire.
		_, err = s.Run(ctx, "", Action("commit").In(id))
	}
	if status.Code(err) == codes.NotFound { // On a crowded machine any may.
		s.counts["~ expired"]++
		return nil
	}
	return err
}

func audit(ctx context.Context, s Session) error {
	rows, err := s.Scan(ctx, bankTable)
	var sum int64
	for _, row := range rows {
		sum += row.V
	}
	if err == nil && (sum != 0 || len(rows) != accounts) {
		return fmt.Errorf("%w: %d accounts hold %d", errWrong, len(rows), sum)
	}
	return err
}

func someRange(rows int64) (Filter, []Row) {
	from := mathrand.Int64N(bulkRows - rows)
	return IDs(from, from+rows-1), bulk(from, from+rows)
}

func (s *soaker) readRange(ctx context.Context) error {
	f, rows := someRange(1 + mathrand.Int64N(2000))
	return s.expect(ctx, rows, bulkTable, "where", f.SQL)
}

func (s *soaker) groupRange(ctx context.Context) error {
	f, rows := someRange(1 + mathrand.Int64N(50_000))
	return s.expectTotals(ctx, bulkTable, f, rows)
}

func (s *soaker) topOfRange(ctx context.Context) error {
	f, rows := someRange(10 + mathrand.Int64N(20_000))
	return s.expect(ctx, rows[len(rows)-10:], "", "sql", fmt.Sprintf("SELECT * FROM %s WHERE %s ORDER BY id DESC LIMIT 10", bulkTable, f.SQL))
}

func (s *soaker) rewriteRange(ctx context.Context) error {
	f, rows := someRange(1 + mathrand.Int64N(20_000))
	_, err := s.Run(ctx, bulkTable, OverwriteWhere(f, rows...))
	return err
}

// glance stops reading a scan for a while, and then leaves.
func (s *soaker) glance(ctx context.Context) error {
	reader, err := s.Client.Get(ctx, client.Object{"table": bulkTable})
	if err == nil {
		time.Sleep(mathrand.N(time.Second))
		reader.Release()
	}
	return err
}

func (s *soaker) maintain(ctx context.Context) error {
	tables, actions := []string{ownedTable, bankTable, bulkTable}, []Statement{Optimize(), Optimize().With("full", true), Action("vacuum")}
	_, err := s.Run(ctx, tables[mathrand.N(len(tables))], actions[mathrand.N(len(actions))])
	return err
}

func (s *soaker) createAndDrop(ctx context.Context) error {
	name := fmt.Sprint("scratch", s.p)
	_, err := s.Run(ctx, name, Overwrite(bulk(0, 1000)...))
	if err == nil {
		_, err = s.Run(ctx, name, Action("drop_table"))
	}
	return err
}
