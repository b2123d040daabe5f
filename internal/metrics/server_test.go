package metrics

import (
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/auth"
)

func TestTheMetricsListenerIsBounded(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer New(func(Report) {}).Serve(listener, ServeOptions{Tokens: auth.NewKeyring(t.TempDir())})()
	get := func(query string, patience time.Duration) (code int) {
		client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
		if reply, err := client.Get("http://" + listener.Addr().String() + "/metrics?" + query); err == nil {
			defer reply.Body.Close()
			code = reply.StatusCode
		}
		return code
	}
	require.Equal(t, http.StatusRequestHeaderFieldsTooLarge, get(strings.Repeat("x", 2*maxHeaderBytes), time.Minute))

	var idle net.Conn
	for range maxConnections {
		idle, err = net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		defer idle.Close()
	}
	require.Zero(t, get("", 100*time.Millisecond))
	require.NoError(t, idle.Close())
	require.Equal(t, http.StatusOK, get("", time.Minute))
}
