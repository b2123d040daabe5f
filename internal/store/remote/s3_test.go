package remote_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
	"flightd/internal/store"
	"flightd/internal/store/remote"
	"flightd/internal/store/remote/s3test"
)

const partBytes = 5 << 20

var small, large = random(1000), random(2*partBytes + 1)

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func open(t *testing.T) (store.Store, *s3test.Network) {
	url, network := s3test.URL(t), new(s3test.Network)
	return network.Open(t, url), network
}

func write(ctx context.Context, start func(context.Context, string) (store.Writer, error), name string, data []byte) error {
	w, err := start(ctx, name)
	if err != nil {
		return err
	}
	defer w.Abort()
	for piece := range slices.Chunk(data, 700_001) {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return w.Finish()
}

func requireHolds(t *testing.T, st store.Store, name string, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	require.NoError(t, st.ReadAt(t.Context(), name, got, 0))
	require.True(t, bytes.Equal(want, got))
	require.ErrorIs(t, st.ReadAt(t.Context(), name, make([]byte, 1), int64(len(want))), io.ErrUnexpectedEOF)
}

func list(t *testing.T, st store.Store, dir string) []store.Entry {
	entries, err := st.List(t.Context(), dir)
	require.NoError(t, err)
	return entries
}

// unfinished returns the paths of the store's multipart uploads.
func unfinished(t *testing.T, st store.Store) (paths []string) {
	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(st.Locate(""), "s3://")+"/", "/")
	out, err := s3.NewFromConfig(new(s3test.Network).Settings(t)).ListMultipartUploads(t.Context(),
		&s3.ListMultipartUploadsInput{Bucket: &bucket, Prefix: &prefix})
	require.NoError(t, err)
	for _, upload := range out.Uploads {
		paths = append(paths, strings.TrimPrefix(*upload.Key, prefix))
	}
	return paths
}

func TestObjectsOfEverySize(t *testing.T) {
	st, network := open(t)
	for size, want := range map[int]int{0: 1, 1: 1, partBytes: 1, partBytes + 1: 4, 2 * partBytes: 4, len(large): 5} {
		requests, name := 0, fmt.Sprint("a b+ü%20/", size)
		network.Break(func(r *http.Request) s3test.Fault {
			requests++
			assert.Empty(t, r.Header.Get("X-Amz-Trailer")+r.Header.Get("X-Amz-Checksum-Crc32"))
			return s3test.None
		})
		require.NoError(t, write(t.Context(), st.Create, name, large[:size]))
		require.Equal(t, want, requests, "requests for %d bytes", size)
		requireHolds(t, st, name, large[:size])
		require.Contains(t, list(t, st, "a b+ü%20"), store.Entry{Path: name, Bytes: int64(size)})
	}
}

func TestReadsAndDeletes(t *testing.T) {
	st, _ := open(t)
	ctx, p := t.Context(), make([]byte, 3)
	require.NoError(t, write(ctx, st.Create, "a/b/c", []byte("hello")))
	require.NoError(t, write(ctx, st.Create, "ab/c", nil))
	require.NoError(t, st.ReadAt(ctx, "a/b/c", p, 2))
	require.Equal(t, "llo", string(p))
	require.ErrorIs(t, st.ReadAt(ctx, "a/b/c", p, 3), io.ErrUnexpectedEOF)
	require.ErrorIs(t, st.ReadAt(ctx, "a/b/c", p, 99), io.ErrUnexpectedEOF)

	_ = st.Delete(ctx, "a/b") // Whatever the server says, a folder that is not empty stays.
	require.Equal(t, []store.Entry{{Path: "a/b/c", Bytes: 5}}, list(t, st, "a"))
	require.Len(t, list(t, st, "."), 2)
	require.NoError(t, st.Delete(ctx, "a/b/c"))
	require.NoError(t, st.Delete(ctx, "a/b/c"))
	require.ErrorIs(t, st.ReadAt(ctx, "a/b/c", p, 0), fs.ErrNotExist)
	require.Empty(t, list(t, st, "a"))
}

func TestListingIsPaged(t *testing.T) {
	st, network := open(t)
	const files = 1010
	var writers sync.WaitGroup
	for w := range 10 {
		writers.Go(func() {
			for i := w; i < files; i += 10 {
				assert.NoError(t, write(t.Context(), st.Create, fmt.Sprintf("many/%d/%d", i%3, i), nil))
			}
		})
	}
	writers.Wait()
	requests := 0
	network.Break(func(*http.Request) s3test.Fault {
		requests++
		return []s3test.Fault{s3test.None, s3test.Cut}[requests%2]
	})
	entries := list(t, st, "many")
	require.Len(t, entries, files)
	require.Len(t, slices.Compact(entries), files)
	require.Equal(t, 4, requests)
}

func TestOnlyReplaceTakesAUsedName(t *testing.T) {
	st, _ := open(t)
	for _, data := range [][]byte{small, large} {
		require.NoError(t, write(t.Context(), st.Replace, "name", []byte("first")))
		require.ErrorIs(t, write(t.Context(), st.Add, "name", data), fs.ErrExist)
		require.ErrorIs(t, write(t.Context(), st.Create, "name", data), fs.ErrExist)
		requireHolds(t, st, "name", []byte("first"))
		require.NoError(t, write(t.Context(), st.Replace, "name", data))
		requireHolds(t, st, "name", data)
	}
	require.Empty(t, unfinished(t, st))
}

func TestOneOfManyCreatorsWins(t *testing.T) {
	st, _ := open(t)
	for round := range 2 {
		var creators sync.WaitGroup
		var winners atomic.Int32
		for range 3 {
			creators.Go(func() {
				if err := write(t.Context(), st.Create, fmt.Sprint(round), small); err == nil {
					winners.Add(1)
				} else {
					assert.ErrorIs(t, err, fs.ErrExist)
				}
			})
		}
		creators.Wait()
		require.EqualValues(t, 1, winners.Load())
	}
}

func TestEveryRequestOutlivesEveryFault(t *testing.T) {
	for _, f := range []s3test.Fault{s3test.Busy, s3test.TimedOut, s3test.Lost, s3test.Cut} {
		st, network := open(t)
		seen := map[string]bool{}
		network.Break(func(r *http.Request) s3test.Fault {
			request := r.Method + r.URL.String() + r.Header.Get("Range")
			if seen[request] {
				return s3test.None
			}
			seen[request] = true
			return f
		})
		for name, data := range map[string][]byte{"small": small, "large": large[:partBytes+1]} {
			require.NoError(t, write(t.Context(), st.Create, name, data), "fault %d", f)
			requireHolds(t, st, name, data)
		}
		require.NoError(t, st.Delete(t.Context(), "large"))
		require.Len(t, list(t, st, "."), 1)
		require.NoError(t, st.AbortUploads(t.Context(), ""))
		require.Empty(t, unfinished(t, st))
	}
}

func TestStallsTimeOut(t *testing.T) {
	st, _ := open(t)
	require.NoError(t, write(t.Context(), st.Create, "a", small))
	network, faults := &s3test.Network{Stall: 500 * time.Millisecond}, []s3test.Fault{s3test.Silent, s3test.Stuck}
	network.Break(func(*http.Request) (f s3test.Fault) {
		if len(faults) > 0 {
			f, faults = faults[0], faults[1:]
		}
		return f
	})
	requireHolds(t, network.Open(t, st.Locate("")), "a", small)
}

func TestAnOutageIsNotDamage(t *testing.T) {
	st, network := open(t)
	require.NoError(t, write(t.Context(), st.Create, "a", small))
	network.Break(func(*http.Request) s3test.Fault { return s3test.Cut })
	err := st.ReadAt(t.Context(), "a", make([]byte, 100), 0)
	require.ErrorIs(t, err, fault.ErrUnavailable)
	require.NotErrorIs(t, err, io.ErrUnexpectedEOF)
	require.ErrorContains(t, err, "gave up after 8 attempts")

	ctx, cancel := context.WithCancel(t.Context())
	network.Break(func(*http.Request) s3test.Fault { cancel(); return s3test.Silent })
	require.Equal(t, context.Canceled, st.ReadAt(ctx, "a", make([]byte, 100), 0))
}

func TestAFailedUploadLeavesNothing(t *testing.T) {
	for _, c := range []struct {
		data      []byte
		method    string
		parameter string
		fault     s3test.Fault
	}{
		{small, "PUT", "", s3test.Lost},
		{large, "PUT", "partNumber=2", s3test.Busy},
		{large, "POST", "uploadId", s3test.Busy},
		{large, "POST", "uploadId", s3test.Lost},
	} {
		st, network := open(t)
		network.Break(func(r *http.Request) s3test.Fault {
			if r.Method == c.method && strings.Contains(r.URL.RawQuery, c.parameter) {
				return c.fault
			}
			return s3test.None
		})
		require.ErrorIs(t, write(t.Context(), st.Create, "a", c.data), fault.ErrUnavailable)
		require.Empty(t, list(t, st, "."))
		require.Empty(t, unfinished(t, st))
	}
}

func TestUploadsThatNeverFinish(t *testing.T) {
	st, _ := open(t)
	ctx, cancel := context.WithCancel(t.Context())
	writers := map[string]store.Writer{}
	for _, name := range []string{"tables/cancelled", "tables/crashed", "other/running"} {
		w, err := st.Create(ctx, name)
		require.NoError(t, err)
		defer w.Abort()
		_, err = w.Write(large[:partBytes+1])
		require.NoError(t, err)
		writers[name] = w
	}
	cancel()
	require.ErrorIs(t, writers["tables/cancelled"].Finish(), context.Canceled)
	writers["tables/cancelled"].Abort()
	require.ElementsMatch(t, []string{"tables/crashed", "other/running"}, unfinished(t, st))
	require.NoError(t, st.AbortUploads(t.Context(), "tables/"))
	require.Equal(t, []string{"other/running"}, unfinished(t, st))
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	url, network := s3test.URL(t), new(s3test.Network)
	_, err := network.Open(t, "s3://no-such-bucket/a").List(t.Context(), "owner")
	require.ErrorContains(t, err, "create the bucket first")
	require.NotErrorIs(t, err, fs.ErrNotExist)

	settings := network.Settings(t)
	settings.Credentials = credentials.NewStaticCredentialsProvider("someone", "else", "")
	st, err := remote.NewS3(url, settings, remote.Timing{Stall: time.Minute, Pause: time.Hour})
	require.NoError(t, err)
	require.ErrorContains(t, write(t.Context(), st.Create, "a", small), "check the AWS credentials")
}
