package main

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"golang.org/x/net/netutil"

	"flightd/internal/auth"
	"flightd/internal/fault"
)

// Anyone may connect before showing a token, and must not use up the descriptors or the memory.
const (
	maxMonitorConnections = 64
	maxMonitorHeaderBytes = 64 << 10
)

// monitorFlags says what the server shows of its work.
type monitorFlags struct {
	MetricsListen string        `group:"Monitoring:" placeholder:"ADDRESS" help:"Serve Prometheus metrics at /metrics here, such as 127.0.0.1:8816, with the same TLS and tokens."`
	Pprof         bool          `group:"Monitoring:" help:"Also serve Go's profiles there, at /debug/pprof/."`
	SlowScan      time.Duration `group:"Monitoring:" default:"1s" help:"Log scans that take this long; 0 logs none."`
	LogFormat     string        `group:"Monitoring:" default:"text" enum:"text,json" help:"Form of the log on standard error: text or json."`
	LogLevel      string        `group:"Monitoring:" default:"info" enum:"debug,info,warn,error" help:"Least level to log: debug (every call), info, warn or error."`
}

// logger returns a log in which every error is redacted, whoever wrote the line.
func (f monitorFlags) logger(out io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.LogLevel)) // The flag takes only names of levels.
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if err, isError := a.Value.Any().(error); isError {
			return slog.String(a.Key, fault.Redact(err))
		}
		return a
	}}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

// monitor serves metrics and profiles until stop.
func (f monitorFlags) monitor(listener net.Listener, g guards, metrics http.Handler) (stop func()) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", g.only((*auth.Principal).MayMonitor, "--monitor or --admin '*'", metrics))
	if f.Pprof {
		for page, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
			mux.Handle("GET /debug/pprof/"+page, g.only((*auth.Principal).OwnsAll, "--admin '*'", handler))
		}
	}
	listener = netutil.LimitListener(listener, maxMonitorConnections)
	if g.tls != nil {
		listener = tls.NewListener(listener, g.tls)
	}
	// Ending this context ends a profile that is being taken.
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: mux, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		MaxHeaderBytes: maxMonitorHeaderBytes,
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

// only keeps a page for the callers that may see it.
func (g guards) only(may func(*auth.Principal) bool, flags string, page http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch caller, err := g.tokens.Authenticate(auth.TokenIn(r.Header.Values("Authorization"))); {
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
