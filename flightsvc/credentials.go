package flightsvc

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/metadata"

	"flightd/internal/auth"
	"flightd/internal/fault"
)

const (
	authorization = "authorization"
	// recheckInterval is how long a call may outlive its token.
	recheckInterval = time.Second
)

func tokenOf(ctx context.Context) string {
	token, _, _ := strings.Cut(auth.TokenIn(metadata.ValueFromIncomingContext(ctx, authorization)), "~"+sessionKey)
	return token
}

// authenticated runs a call with its principal, in a context that ends if its token is revoked.
func authenticated(ctx context.Context, tokens *auth.Keyring, handle func(context.Context) error) error {
	if tokens == nil || !tokens.Required() {
		return handle(auth.With(ctx, auth.Owner))
	}
	token := tokenOf(ctx)
	caller, err := tokens.Authenticate(token)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(auth.With(ctx, caller))
	defer cancel(nil)
	// Most calls are over before there is a goroutine.
	defer time.AfterFunc(recheckInterval, func() { cancel(awaitRevocation(ctx, tokens, token)) }).Stop()
	err = handle(ctx)
	if cause := context.Cause(ctx); errors.Is(err, context.Canceled) && errors.Is(cause, fault.ErrUnauthenticated) {
		return cause
	}
	return err
}

func awaitRevocation(ctx context.Context, tokens *auth.Keyring, token string) (err error) {
	defer fault.Recover(&err)
	for {
		if _, err := tokens.Authenticate(token); errors.Is(err, fault.ErrUnauthenticated) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(recheckInterval):
		}
	}
}

// Handshake answers a password, which the gate has checked, with the same text as a bearer token.
// So a login needs no state, and outlasts a restart.
func (*service) Handshake(stream flight.FlightService_HandshakeServer) error {
	return stream.SendHeader(metadata.Pairs(authorization, bearer(stream.Context())))
}
