package flightsvc

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"flightd/internal/fault"
	"flightd/internal/sql"
	"flightd/internal/transport"
)

const (
	authorization = "authorization"
	// maxSessionBytes is the size of cookie that HTTP clients must keep.
	maxSessionBytes = 4000
	// maxSessionIDBytes bounds an id, which the server keeps.
	maxSessionIDBytes = 32
)

// session is what a Flight SQL client sends back with each call, so it outlasts connections and
// restarts. JDBC returns cookies. ADBC by default does not, but returns any authorization header.
// It is not signed, as it holds only what the caller could put in a request.
type session struct {
	ID string `json:"id"`
	sessionState
	// Settings is nil if the client sent no session.
	Settings sql.Settings `json:"settings"`

	inCookie bool
	// remembered says that the server had the state, and stale that the client missed its last change.
	remembered, stale bool
}

// sessionState changes in the replies to streaming calls, and ADBC now and then drops the headers of
// those: in arrow-go, reading them races with the end of the stream. So the server remembers the
// state too, and the client's copy counts only after a restart.
type sessionState struct {
	// Transaction is ADBC's current one, which that driver leaves out of some of its calls.
	Transaction string `json:"transaction,omitempty"`
	// AwaitsBegin is set from a commit of statements to the next begin. If that begin fails, ADBC
	// falls into autocommit, which looks the same as its user's turning autocommit on.
	AwaitsBegin bool `json:"awaits_begin,omitempty"`
}

func (svc *service) sessionOf(ctx context.Context) (s session, err error) {
	for _, header := range []string{authorization, "cookie"} {
		values := strings.Join(metadata.ValueFromIncomingContext(ctx, header), ";")
		if _, text, found := strings.Cut(values, transport.SessionKey); found {
			text, _, _ = strings.Cut(text, ";")
			decoded, err := base64.RawURLEncoding.DecodeString(strings.Trim(text, `"`))
			if err != nil || json.Unmarshal(decoded, &s) != nil || len(s.ID) > maxSessionIDBytes {
				return s, fault.Invalid("the session in the %s header is not one that the server made; connect again", header)
			}
			s.inCookie = header != authorization
			break
		}
	}
	t, key := &svc.transactions, owned(ctx, s.ID)
	t.mu.Lock()
	defer t.mu.Unlock()
	if state, known := t.states.take(key); known {
		s.sessionState, s.remembered, s.stale = state, true, state != s.sessionState
		t.states.put(key, state)
	}
	return s, nil
}

// updateSession remembers a session's new state, and sends it.
func (svc *service) updateSession(ctx context.Context, s session) error {
	s.ID = cmp.Or(s.ID, rand.Text())
	svc.transactions.mu.Lock()
	svc.transactions.states.put(owned(ctx, s.ID), s.sessionState)
	svc.transactions.mu.Unlock()
	return s.send(ctx)
}

func (s session) exists() bool { return s.Settings != nil }

// isADBC reports whether the client is ADBC, which runs every statement in its one current transaction.
// A proxy may hide the user agent, but no other client returns an authorization header.
func (s session) isADBC(ctx context.Context) bool {
	return s.exists() && !s.inCookie || calledBy(ctx, "ADBC Flight SQL Driver")
}

// send puts the session in the reply's headers. ADBC adopts it only from a call that succeeds and that
// it reads to the end. It does not read an update to the end.
func (s session) send(ctx context.Context) error {
	if !s.exists() {
		s.ID, s.Settings = cmp.Or(s.ID, rand.Text()), sql.Settings{}
	}
	encoded, _ := json.Marshal(s) // It came from JSON.
	text := transport.SessionKey + base64.RawURLEncoding.EncodeToString(encoded)
	switch {
	case len(text) > maxSessionBytes:
		return fault.Exhausted("a session's settings may have %d bytes; give a shorter value", maxSessionBytes)
	case s.inCookie:
		return grpc.SetHeader(ctx, metadata.Pairs("set-cookie", text))
	}
	return grpc.SetHeader(ctx, metadata.Pairs(authorization, bearer(ctx)+"~"+text))
}

// offerSession sends a new session to a client that has none, and its own to one whose copy is stale. Drivers
// are offered a cookie first, and so the authorization header changes only for one that did not return it.
//
// ADBC gets a new one only as it connects, when it asks whether there are transactions. A session made
// later would name no transaction, although the user may have one open.
func (svc *service) offerSession(ctx context.Context, fresh session, command proto.Message) error {
	info, _ := command.(*pb.CommandGetSqlInfo)
	connecting := slices.Contains(info.GetInfo(), uint32(pb.SqlInfo_FLIGHT_SQL_SERVER_TRANSACTION)) || slices.Contains(info.GetInfo(), offerOnly)
	switch sent, err := svc.sessionOf(ctx); {
	case sent.stale:
		return sent.send(ctx)
	case err != nil || sent.exists() || (!fresh.inCookie || fresh.isADBC(ctx)) && !connecting:
		return err
	}
	return fresh.send(ctx)
}

// offerOnly is a SqlInfo code that has no value.
const offerOnly = math.MaxUint32

// moreOffers returns two endpoints with no rows for the question that ADBC asks as it connects.
// Each offers the session again, in case the driver dropped the header of the one before.
func moreOffers(command proto.Message) []*flight.FlightEndpoint {
	info, _ := command.(*pb.CommandGetSqlInfo)
	if !slices.Equal(info.GetInfo(), []uint32{uint32(pb.SqlInfo_FLIGHT_SQL_SERVER_TRANSACTION)}) {
		return nil
	}
	packed, _ := anypb.New(&pb.CommandGetSqlInfo{Info: []uint32{offerOnly}}) // These messages always encode.
	ticket, _ := proto.Marshal(packed)
	endpoint := &flight.FlightEndpoint{Ticket: &flight.Ticket{Ticket: ticket}}
	return []*flight.FlightEndpoint{endpoint, endpoint}
}

// checkAutocommit refuses a write outside a transaction if the client's user may believe it is in one.
// ADBC's ingest names no transaction, and a connection made while the server was away begins none.
func (s session) checkAutocommit(ctx context.Context) error {
	if s.AwaitsBegin {
		return fault.Invalid("this ADBC connection committed and began no new transaction, so a write could not be rolled back; " +
			"connect again. To turn autocommit on, call commit() before set_autocommit(True)")
	}
	if s.exists() || !s.isADBC(ctx) {
		return nil
	}
	return fault.Invalid("this ADBC connection has no session, so a write might commit outside its transaction; connect again. " +
		`If a proxy replaces the authorization header, set "adbc.flight.sql.rpc.with_cookie_middleware" to "true" in db_kwargs`)
}

// bearer returns an authorization header with the caller's token.
func bearer(ctx context.Context) string {
	token := transport.Token(ctx)
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		token = "" // A server without tokens takes any password, but a header cannot hold them all.
	}
	return "Bearer " + cmp.Or(token, "none")
}

// Handshake answers a password, which package transport has checked, with the same text as a bearer token.
// So a login needs no state, and outlasts a restart.
func (*service) Handshake(stream flight.FlightService_HandshakeServer) error {
	return stream.SendHeader(metadata.Pairs(authorization, bearer(stream.Context())))
}
