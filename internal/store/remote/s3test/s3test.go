// Package s3test gives tests a store on a real S3 server, behind a network that they can break.
// `make test-integration` starts the server. Without one, the tests skip.
package s3test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/require"

	"flightd/internal/store"
	"flightd/internal/store/remote"
)

// Fault is what happens to a request.
type Fault int

// The faults.
const (
	None Fault = iota
	// Busy answers 503, and the server never sees the request.
	Busy
	// TimedOut is a request that timed out before it reached the server.
	TimedOut
	// Lost is a request that the server carried out, and whose answer timed out.
	Lost
	// Cut is an answer whose body breaks midway.
	Cut
	// Silent and Stuck stay quiet until the store gives up: before the answer, and midway through it.
	Silent
	Stuck
	// Conflict answers 409, as S3 does when another request for the key is under way.
	Conflict
)

// Network carries a store's requests.
type Network struct {
	// Stall is the store's remote.Timing.Stall. The default is long enough for a busy machine.
	Stall time.Duration

	transport http.Transport
	mu        sync.Mutex
	choose    func(*http.Request) Fault
}

// Break has choose, which is called for one request at a time, pick the fault of each.
func (n *Network) Break(choose func(*http.Request) Fault) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.choose = choose
}

// Flaky returns a network on which about one request in five fails at once, and never the same
// one so often that a store gives up.
func Flaky() *Network {
	count, failures := 0, map[string]int{}
	return &Network{choose: func(r *http.Request) Fault {
		count++
		request := r.Method + r.URL.String() + r.Header.Get("Range")
		if count%5 != 0 || failures[request] >= 3 {
			return None
		}
		failures[request]++
		return []Fault{Busy, TimedOut, Lost, Cut}[count/5%4]
	}}
}

// Do implements aws.HTTPClient.
func (n *Network) Do(request *http.Request) (*http.Response, error) {
	fault := None
	n.mu.Lock()
	if n.choose != nil {
		fault = n.choose(request)
	}
	n.mu.Unlock()
	switch fault {
	case Busy:
		return refusal(request, http.StatusServiceUnavailable, "SlowDown"), nil
	case Conflict:
		return refusal(request, http.StatusConflict, "ConditionalRequestConflict"), nil
	case TimedOut:
		return nil, os.ErrDeadlineExceeded
	case Silent:
		_, err := quiet{request.Context()}.Read(nil)
		return nil, err
	}
	response, err := n.transport.RoundTrip(request)
	if err != nil || fault == None {
		return response, err
	}
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil || fault == Lost {
		return nil, errors.Join(err, os.ErrDeadlineExceeded)
	}
	end := iotest.ErrReader(io.ErrUnexpectedEOF)
	if fault == Stuck {
		end = quiet{request.Context()}
	}
	response.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body[:len(body)/2]), end))
	return response, nil
}

func refusal(request *http.Request, status int, code string) *http.Response {
	body := io.NopCloser(strings.NewReader("<Error><Code>" + code + "</Code></Error>"))
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: body, Request: request}
}

// quiet is a stream that sends nothing until its request ends.
type quiet struct{ ctx context.Context }

func (q quiet) Read([]byte) (int, error) {
	<-q.ctx.Done()
	return 0, context.Cause(q.ctx)
}

// URL returns an empty prefix on the server.
func URL(t testing.TB) string {
	bucket := os.Getenv("FLIGHTD_TEST_S3")
	if bucket == "" {
		t.Skip("there is no S3 server: run make test-integration")
	}
	return bucket + "/" + rand.Text()
}

// Settings returns all that the SDK needs, so that it looks nothing up.
func (n *Network) Settings(t testing.TB) aws.Config {
	endpoint := os.Getenv("AWS_ENDPOINT_URL")
	require.True(t, strings.HasPrefix(endpoint, "http://127.0.0.1:"), "the S3 server must be on loopback")
	t.Cleanup(n.transport.CloseIdleConnections)
	return aws.Config{
		BaseEndpoint: &endpoint, Region: os.Getenv("AWS_REGION"), HTTPClient: n,
		Credentials: credentials.NewStaticCredentialsProvider(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), ""),
	}
}

// Open returns the store at a URL.
func (n *Network) Open(t testing.TB, url string) store.Store {
	st, err := remote.NewS3(url, n.Settings(t), remote.Timing{Stall: cmp.Or(n.Stall, time.Minute), Pause: time.Millisecond})
	require.NoError(t, err)
	return st
}
