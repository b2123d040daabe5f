package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/semaphore"
)

const (
	defaultAttempts = 8
	// maxDoublings caps the pause between attempts.
	maxDoublings = 6
)

// Timing says how long a store waits.
type Timing struct {
	// Stall is how long a request may go without moving a byte.
	Stall time.Duration
	// Pause comes before the first retry, and doubles with each.
	Pause time.Duration
}

// errBroken wraps the error of a response whose body ended early.
var errBroken = errors.New("the answer broke off")

// retrier runs requests, each until it succeeds or fails for good.
type retrier struct {
	pause    time.Duration
	attempts int
	running  *semaphore.Weighted
}

// try runs a request that is safe to repeat.
func (r retrier) try(ctx context.Context, request func() error) error {
	if err := r.running.Acquire(ctx, 1); err != nil {
		return err
	}
	// The slot is kept during the pauses, so a server that throttles also slows down new requests.
	defer r.running.Release(1)
	for attempt := 1; ; attempt++ {
		err := request()
		if err == nil || !isTransient(err) {
			return err
		}
		if attempt >= r.attempts {
			return fmt.Errorf("gave up after %d attempts: %w", attempt, err)
		}
		pause := r.pause << min(attempt-1, maxDoublings)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause/2 + rand.N(pause/2+1)):
		}
	}
}

// call is try for a request with a result.
func call[T any](ctx context.Context, r retrier, request func() (T, error)) (result T, err error) {
	err = r.try(ctx, func() (err error) {
		result, err = request()
		return err
	})
	return result, err
}

// isTransient reports whether the same request could succeed later.
func isTransient(err error) bool {
	_, unreadable := errors.AsType[*smithy.DeserializationError](err)
	return unreadable || errors.Is(err, errBroken) || errors.Is(err, io.ErrUnexpectedEOF) ||
		statusOf(err) == http.StatusConflict || codeOf(err) == "BadDigest" || codeOf(err) == "InternalError" ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

func codeOf(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

func statusOf(err error) int {
	var answer interface{ HTTPStatusCode() int }
	if errors.As(err, &answer) {
		return answer.HTTPStatusCode()
	}
	return 0
}

// watchdog ends a request that moves no byte for a while. A deadline for the whole request
// would be either too long for a stall or too short for a slow link.
type watchdog struct {
	next  aws.HTTPClient
	stall time.Duration
}

func (w watchdog) Do(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(w.stall, func() { cancel(fmt.Errorf("no progress for %v", w.stall)) })
	moved := func() { timer.Reset(w.stall) }
	end := func() {
		timer.Stop()
		cancel(nil)
	}
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = watched{request.Body, moved, func() {}}
	}
	response, err := w.next.Do(request)
	if err != nil {
		end()
		return nil, err
	}
	moved()
	response.Body = watched{response.Body, moved, end}
	return response, nil
}

// watched is a body that reports its progress and its end to the watchdog, and wraps its errors in errBroken.
type watched struct {
	body         io.ReadCloser
	moved, ended func()
}

func (w watched) Read(p []byte) (int, error) {
	defer w.moved()
	n, err := w.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", errBroken, err)
	}
	return n, err
}

func (w watched) Close() error {
	defer w.ended()
	return w.body.Close()
}
