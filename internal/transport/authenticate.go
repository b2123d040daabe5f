package transport

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc/metadata"

	"flightd/internal/auth"
	"flightd/internal/fault"
)

const (
	// SessionKey starts the text of a Flight SQL session, which may follow the bearer token after a "~".
	SessionKey = "flightd-session="
	// recheckInterval is how long a call may outlive its token.
	recheckInterval = time.Second
)

// Token returns the token that the caller sent.
func Token(ctx context.Context) string {
	token, _, _ := strings.Cut(auth.TokenIn(metadata.ValueFromIncomingContext(ctx, "authorization")), "~"+SessionKey)
	return token
}

// authenticated runs a call with its principal, in a context that ends if its token is revoked.
func (o Options) authenticated(ctx context.Context, handle func(context.Context) error) error {
	token, tokens := Token(ctx), o.Tokens
	if o.FollowerKey.matches(token) {
		return handle(auth.With(ctx, auth.Follower))
	} else if tokens == nil || !tokens.Required() {
		return handle(auth.With(ctx, auth.Owner))
	}
	caller, err := tokens.Authenticate(token)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(auth.With(ctx, caller))
	defer cancel(nil)
	// Most calls end before this timer starts a goroutine.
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
