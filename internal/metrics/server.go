package metrics

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"flightd/internal/auth"
	"flightd/internal/fault"
)

// A client needs no token to connect, so these keep it from using up the descriptors or the memory.
const (
	maxConnections = 64
	maxHeaderBytes = 64 << 10
)

// ServeOptions configures Serve.
type ServeOptions struct {
	Tokens *auth.Keyring
	// TLS is nil for plain text.
	TLS *tls.Config
	// Pprof adds Go's profiles.
	Pprof bool
}

// Serve answers scrapes over HTTP until stop.
func (m *Metrics) Serve(listener net.Listener, o ServeOptions) (stop func()) {
	metrics := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		MaxRequestsInFlight: 4,
	})
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", o.restrict((*auth.Principal).MayMonitor, "--monitor or --admin '*'", metrics))
	if o.Pprof {
		for page, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
			mux.Handle("GET /debug/pprof/"+page, o.restrict((*auth.Principal).OwnsAll, "--admin '*'", handler))
		}
	}
	listener = netutil.LimitListener(listener, maxConnections)
	if o.TLS != nil {
		listener = tls.NewListener(listener, o.TLS)
	}
	// Ending this context ends a profile that is being taken.
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: mux, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer fault.Recover(new(error))
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("metrics are no longer served", "error", err)
		}
	}()
	return func() {
		cancel()
		_ = server.Close()
		<-done
	}
}

// restrict serves a page only to the callers that may see it. Flags says how to make a token for one.
func (o ServeOptions) restrict(may func(*auth.Principal) bool, flags string, page http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch caller, err := o.Tokens.Authenticate(auth.TokenIn(r.Header.Values("Authorization"))); {
		case errors.Is(err, fault.ErrUnauthenticated):
			w.Header().Set("WWW-Authenticate", `Basic realm="flightd"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		case !may(caller):
			http.Error(w, "this page needs a token made with "+flags, http.StatusForbidden)
		default:
			page.ServeHTTP(w, r)
		}
	})
}
