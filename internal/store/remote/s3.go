package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"runtime/debug"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/semaphore"

	"flightd/internal/fault"
	"flightd/internal/store"
)

const (
	// maxRequests bounds the connections of one store.
	maxRequests = 256
	// maxBackgroundParts bounds the parts that are sent while their writers go on.
	maxBackgroundParts = 32
)

// bucket is a Store under a prefix of an S3 bucket.
type bucket struct {
	client       *s3.Client
	name, prefix string
	retrier
	backgroundParts *semaphore.Weighted
}

// NewS3 returns the store at s3://bucket/prefix. Its background uploads take at most a sixteenth
// of the runtime's memory limit.
func NewS3(url string, settings aws.Config, timing Timing) (store.Store, error) {
	// As in the AWS command line, the prefix is literal: nothing in it is escaped.
	rest, isS3 := strings.CutPrefix(url, "s3://")
	rest = strings.TrimRight(rest, "/")
	if !isS3 || !fs.ValidPath(rest) || rest == "." {
		return nil, fault.Invalid(`the store %q is not of the form s3://bucket/prefix, with no empty, "." or ".." part`, url)
	}
	b := &bucket{
		retrier:         retrier{timing.Pause, cmp.Or(settings.RetryMaxAttempts, defaultAttempts), semaphore.NewWeighted(maxRequests)},
		backgroundParts: semaphore.NewWeighted(min(debug.SetMemoryLimit(-1)/16/partBytes, maxBackgroundParts)),
	}
	b.name, b.prefix, _ = strings.Cut(rest, "/")
	b.client = s3.NewFromConfig(settings, func(o *s3.Options) {
		if o.BaseEndpoint != nil {
			o.UsePathStyle = os.Getenv("AWS_VIRTUAL_HOSTED_STYLE_REQUEST") != "true"
			o.Region = cmp.Or(o.Region, "us-east-1")
		}
		// Many servers mishandle the SDK's trailing checksums. Uploads carry Content-MD5 instead.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1
		// The SDK retries only until it has the response's headers, but the body may break too. See retrier.
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		o.HTTPClient = watchdog{o.HTTPClient, timing.Stall}
	})
	if b.client.Options().Region == "" {
		return nil, fault.Invalid("the store %s needs a region: set AWS_REGION, or AWS_ENDPOINT_URL for a server other than Amazon's", url)
	}
	return b, nil
}

func (b *bucket) key(name string) *string { return new(path.Join(b.prefix, name)) }

// keysUnder returns the start of every key in a folder.
func (b *bucket) keysUnder(dir string) string {
	return strings.TrimPrefix(path.Join("/", b.prefix, dir)+"/", "/")
}

func (b *bucket) Locate(name string) string { return "s3://" + path.Join(b.name, b.prefix, name) }
func (b *bucket) Remote() bool              { return true }

// SyncDir has nothing to do, as an object and its name become durable together.
func (b *bucket) SyncDir(context.Context, string) error { return nil }

// describe turns a request's error into the Store's. It does not wrap the original: a broken connection also gives
// io.EOF, which callers would take for a short file.
func (b *bucket) describe(ctx context.Context, verb, name string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case codeOf(err) == "NoSuchKey":
		return &fs.PathError{Op: verb, Path: b.Locate(name), Err: fs.ErrNotExist}
	case errors.Is(err, fs.ErrExist) || errors.Is(err, store.ErrStartOver):
		return &fs.PathError{Op: verb, Path: b.Locate(name), Err: err}
	case statusOf(err) == http.StatusRequestedRangeNotSatisfiable || errors.Is(err, errPastEnd):
		return &fs.PathError{Op: verb, Path: b.Locate(name), Err: io.ErrUnexpectedEOF}
	}
	return fault.Unavailable("cannot %s %s%s: %s", verb, b.Locate(name), advice(err), err.Error())
}

func advice(err error) string {
	switch status := statusOf(err); {
	case codeOf(err) == "NoSuchBucket":
		return " (create the bucket first)"
	case status == http.StatusForbidden || status == http.StatusUnauthorized:
		return " (check the AWS credentials and what they may do)"
	case status == http.StatusMovedPermanently || codeOf(err) == "AuthorizationHeaderMalformed":
		return " (set AWS_REGION to the bucket's region)"
	case status == http.StatusNotImplemented:
		return " (flightd needs a store that has conditional creates, with If-None-Match)"
	}
	return ""
}

var errPastEnd = errors.New("the range is past the object's end")

func (b *bucket) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	wanted := fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1)
	return b.describe(ctx, "read", name, b.try(ctx, func() error {
		out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.key(name), Range: &wanted})
		if err != nil {
			return err
		}
		defer out.Body.Close()
		// A server may answer a range with the whole object.
		first, last := int64(0), aws.ToInt64(out.ContentLength)-1
		if out.ContentRange != nil || out.ContentLength == nil {
			if _, err := fmt.Sscanf(aws.ToString(out.ContentRange), "bytes %d-%d", &first, &last); err != nil {
				return fmt.Errorf("the answer to %s does not say what it holds: %w", wanted, err)
			}
		}
		if last < offset+int64(len(p))-1 {
			return errPastEnd
		} else if first != offset {
			return fmt.Errorf("the server answered %s with the bytes from %d", wanted, first)
		}
		_, err = io.ReadFull(out.Body, p)
		return err
	}))
}

func (b *bucket) List(ctx context.Context, dir string) ([]store.Entry, error) {
	return b.ListAfter(ctx, dir, "")
}

func (b *bucket) ListAfter(ctx context.Context, dir, after string) (entries []store.Entry, err error) {
	input := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: new(b.keysUnder(dir))}
	if after != "" {
		input.StartAfter = new(b.keysUnder(dir) + after)
	}
	pages := s3.NewListObjectsV2Paginator(b.client, input)
	for pages.HasMorePages() {
		page, err := call(ctx, b.retrier, func() (*s3.ListObjectsV2Output, error) { return pages.NextPage(ctx) })
		if err != nil {
			return nil, b.describe(ctx, "list", dir, err)
		}
		for _, object := range page.Contents {
			// Consoles and Hadoop make empty objects that stand for folders.
			if key := aws.ToString(object.Key); !strings.HasSuffix(key, "/") {
				entries = append(entries, store.Entry{Path: strings.TrimPrefix(key, b.keysUnder("")), Bytes: aws.ToInt64(object.Size)})
			}
		}
	}
	return entries, nil
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	_, err := call(ctx, b.retrier, func() (*s3.DeleteObjectOutput, error) {
		return b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: b.key(name)})
	})
	if codeOf(err) == "NoSuchKey" {
		return nil
	}
	return b.describe(ctx, "delete", name, err)
}
