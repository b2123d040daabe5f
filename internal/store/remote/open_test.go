package remote

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
)

// wholeObject answers every request with "hello", in memory, as a server without ranges would.
type wholeObject struct{ asked string }

func (w *wholeObject) Do(r *http.Request) (*http.Response, error) {
	w.asked = r.URL.Host + r.URL.Path
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Length": {"5"}}, Body: io.NopCloser(strings.NewReader("hello")),
	}, nil
}

func settings(server *wholeObject, region string, endpoint *string) aws.Config {
	return aws.Config{HTTPClient: server, Region: region, BaseEndpoint: endpoint, Credentials: credentials.NewStaticCredentialsProvider("a", "b", "")}
}

var timing = Timing{Stall: time.Minute}

func TestAddressing(t *testing.T) {
	for _, c := range []struct {
		url, virtual, want string
		endpoint           *string
	}{
		{"s3://bucket/a/b/", "", "bucket.s3.eu-west-1.amazonaws.com/a/b/file", nil},
		{"s3://bucket", "", "store.test/bucket/file", new("http://store.test")},
		{"s3://bucket/a", "true", "bucket.store.test/a/file", new("http://store.test")},
	} {
		t.Setenv("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", c.virtual)
		t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
		server := new(wholeObject)
		st, err := NewS3(c.url, settings(server, "eu-west-1", c.endpoint), timing)
		require.NoError(t, err)
		require.Equal(t, strings.TrimSuffix(c.url, "/"), st.Locate(""))
		require.NoError(t, st.ReadAt(t.Context(), "file", make([]byte, 2), 0))
		require.Equal(t, c.want, server.asked)
		require.ErrorContains(t, st.ReadAt(t.Context(), "file", make([]byte, 2), 1), "with the bytes from 0")
	}
}

func TestBadStores(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	for _, url := range []string{"s3://", "s3:///a", "s3://.", "s3://b//a", "s3://b/../a", "s3a://b/a", "gs://b/a"} {
		_, err := NewS3(url, settings(new(wholeObject), "eu-west-1", nil), timing)
		require.ErrorContains(t, err, "s3://bucket/prefix", url)
	}
	_, err := NewS3("s3://b/a", settings(new(wholeObject), "", nil), timing)
	require.ErrorContains(t, err, "set AWS_REGION")
}

func TestFolders(t *testing.T) {
	dir := t.TempDir()
	for _, url := range []string{dir, "file://" + dir} {
		st, err := Open(t.Context(), url)
		require.NoError(t, err)
		require.Equal(t, dir, st.Locate(""))
	}
	_, err := Open(t.Context(), filepath.Join(dir, "missing"))
	require.ErrorIs(t, err, fault.ErrInvalid)
}
