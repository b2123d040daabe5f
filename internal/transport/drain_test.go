package transport

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// endless is a server whose calls end only when they are cut off.
type endless chan struct{}

func (e endless) GracefulStop() { <-e }
func (e endless) Stop()         { close(e) }

func TestADrainWaitsOnlyForCallsThatGetSomewhere(t *testing.T) {
	const limit = 30 * time.Second
	for name, test := range map[string]struct {
		// A client takes this long over each message, and sends this many.
		pause    time.Duration
		messages int
		lasts    time.Duration
	}{
		"an idle client":        {time.Hour, 1, 5 * time.Second},
		"a client that stalls":  {7 * time.Second / 2, 2, 15 * time.Second},
		"a slow, steady client": {4 * time.Second, 100, limit},
		"long work":             {0, 0, limit},
	} {
		synctest.Test(t, func(t *testing.T) {
			server, calls, start := make(endless), new(activity), time.Now()
			calls.working.Add(1)
			wait := func(pause time.Duration) {
				calls.beginWait()
				defer calls.endWait()
				select {
				case <-server:
				case <-time.After(pause):
				}
			}
			go func() {
				for range test.messages {
					wait(test.pause)
				}
				if test.messages > 0 {
					wait(time.Hour)
				}
			}()
			drain(server, calls, limit)
			require.Equal(t, test.lasts, time.Since(start), name)
		})
	}
}
