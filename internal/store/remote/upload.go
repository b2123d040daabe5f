package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"flightd/internal/fault"
	"flightd/internal/store"
)

const (
	// partBytes is the least that S3 allows. Some servers want all parts but the last to be equal.
	partBytes = 5 << 20
	maxParts  = 10_000
	// maxPutBytes is the most that S3 takes in one put.
	maxPutBytes = 5_000_000_000
	// writerKey names the object metadata that holds the upload's token, by which it recognizes its own object.
	writerKey = "flightd-writer"
	// abortTime bounds the cleaning up after a failure.
	abortTime = 20 * time.Second
)

// upload is an object being written: with one put if it fits in a part, and otherwise in parts.
// Either way it appears whole.
type upload struct {
	*bucket
	ctx context.Context
	// fail ends ctx with the first failure, so that an object with a hole is never finished.
	fail        context.CancelCauseFunc
	path, token string
	// ifNoneMatch is nil where the object may replace another.
	ifNoneMatch *string
	// deleteOnAbort makes Abort delete the object even if it has appeared. That is safe for a data file, which
	// nothing reads before its commit.
	deleteOnAbort bool
	// keepsFirstWrite makes one put of an object that comes in one Write, whatever its size. Some servers test the
	// condition of a put but not that of an upload in parts, and store.CheckExclusive proves only the first.
	keepsFirstWrite bool

	buffer []byte
	// id is nil until there is a first part.
	id      *string
	parts   []*types.CompletedPart
	sending sync.WaitGroup
	// mayExist is set once the request that makes the object has gone out.
	mayExist, ended bool
}

// Create sends nothing yet, so a name that is taken fails only at Finish.
func (b *bucket) Create(ctx context.Context, name string) (store.Writer, error) {
	u := b.newUpload(ctx, name, new("*"))
	u.deleteOnAbort = true
	return u, nil
}

func (b *bucket) Add(ctx context.Context, name string) (store.Writer, error) {
	u := b.newUpload(ctx, name, new("*"))
	u.keepsFirstWrite = true
	return u, nil
}

func (b *bucket) Replace(ctx context.Context, name string) (store.Writer, error) {
	return b.newUpload(ctx, name, nil), nil
}

func (b *bucket) newUpload(ctx context.Context, name string, ifNoneMatch *string) *upload {
	u := &upload{bucket: b, path: name, token: rand.Text(), ifNoneMatch: ifNoneMatch}
	u.ctx, u.fail = context.WithCancelCause(ctx)
	return u
}

func (u *upload) Write(p []byte) (int, error) {
	if u.keepsFirstWrite && len(p) <= maxPutBytes {
		u.keepsFirstWrite, u.buffer = false, bytes.Clone(p)
		return len(p), context.Cause(u.ctx)
	}
	u.keepsFirstWrite = false
	if first := u.buffer; len(first) > partBytes {
		u.buffer = nil
		_, _ = u.writeParts(first) // The next call returns its error too.
	}
	return u.writeParts(p)
}

func (u *upload) writeParts(p []byte) (written int, err error) {
	for written < len(p) && u.ctx.Err() == nil {
		if len(u.buffer) == partBytes {
			u.sendPart()
		}
		n := min(len(p)-written, partBytes-len(u.buffer))
		if size := len(u.buffer) + n; size > cap(u.buffer) {
			if u.id != nil {
				size = partBytes
			}
			u.buffer = slices.Grow(u.buffer, min(2*size, partBytes)-len(u.buffer))
		}
		u.buffer = append(u.buffer, p[written:written+n]...)
		written += n
	}
	return written, context.Cause(u.ctx)
}

// sendPart sends the buffer: in the background if there is memory for that, and otherwise now.
func (u *upload) sendPart() {
	if u.id == nil {
		u.run(u.begin)
	}
	if len(u.parts) == maxParts {
		u.fail(fault.Exhausted("%s would have over %d parts: set a smaller target file size", u.Locate(u.path), maxParts))
	}
	data, part := u.buffer, &types.CompletedPart{PartNumber: new(int32(len(u.parts) + 1))}
	u.buffer, u.parts = nil, append(u.parts, part)
	send := func() error {
		out, err := u.client.UploadPart(u.ctx, &s3.UploadPartInput{
			Bucket: &u.name, Key: u.key(u.path), UploadId: u.id, PartNumber: part.PartNumber,
			Body: bytes.NewReader(data), ContentMD5: digest(data),
		})
		if err == nil {
			part.ETag = out.ETag
		}
		return err
	}
	if !u.backgroundParts.TryAcquire(1) {
		u.run(send)
		return
	}
	u.sending.Go(func() {
		defer u.backgroundParts.Release(1)
		u.run(send)
	})
}

// run runs a request, unless the upload has failed, and fails the upload if it does.
func (u *upload) run(request func() error) {
	err := u.try(u.ctx, func() (err error) {
		defer fault.Recover(&err)
		return request()
	})
	if err != nil {
		u.fail(u.describe(u.ctx, "write", u.path, err))
	}
}

func (u *upload) begin() error {
	out, err := u.client.CreateMultipartUpload(u.ctx, &s3.CreateMultipartUploadInput{
		Bucket: &u.name, Key: u.key(u.path), Metadata: map[string]string{writerKey: u.token},
	})
	if err == nil {
		u.id = out.UploadId
	}
	return err
}

func digest(data []byte) *string {
	sum := md5.Sum(data)
	return new(base64.StdEncoding.EncodeToString(sum[:]))
}

func (u *upload) Finish() error {
	publish := u.put
	if u.id != nil {
		u.sendPart()
		u.sending.Wait()
		publish = u.complete
	}
	u.run(func() error {
		repeated := u.mayExist
		u.mayExist = true
		return u.outcome(publish(), repeated)
	})
	err := context.Cause(u.ctx)
	u.ended, u.buffer = err == nil, nil
	u.fail(fs.ErrClosed)
	return err
}

// outcome interprets the answer to the request that makes the object. A refusal may be the doing of
// this upload's own earlier request, whose answer was lost, so it asks who made the object.
func (u *upload) outcome(answer error, repeated bool) error {
	taken := statusOf(answer) == http.StatusPreconditionFailed
	// After a 409, a put may be repeated, but an upload in parts must begin again.
	ended := u.id != nil && (statusOf(answer) == http.StatusConflict || codeOf(answer) == "NoSuchUpload")
	if !taken && !ended {
		return answer
	}
	writer, found, err := u.writer(u.ctx)
	switch {
	case err != nil || writer == u.token:
		return err
	case ended && (!found || u.ifNoneMatch == nil):
		return store.ErrStartOver
	case !found && repeated:
		return errors.New("an answer was lost and the object has since been deleted, so it is unknown who made it")
	}
	return fs.ErrExist
}

func (u *upload) put() error {
	_, err := u.client.PutObject(u.ctx, &s3.PutObjectInput{
		Bucket: &u.name, Key: u.key(u.path), IfNoneMatch: u.ifNoneMatch, Metadata: map[string]string{writerKey: u.token},
		Body: bytes.NewReader(u.buffer), ContentMD5: digest(u.buffer),
	})
	return err
}

func (u *upload) complete() error {
	all := &types.CompletedMultipartUpload{}
	for _, part := range u.parts {
		all.Parts = append(all.Parts, *part)
	}
	_, err := u.client.CompleteMultipartUpload(u.ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &u.name, Key: u.key(u.path), IfNoneMatch: u.ifNoneMatch, UploadId: u.id, MultipartUpload: all,
	})
	return err
}

// writer returns the token of the upload that made the object.
func (u *upload) writer(ctx context.Context) (token string, found bool, err error) {
	out, err := u.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &u.name, Key: u.key(u.path)})
	if statusOf(err) == http.StatusNotFound {
		return "", false, nil
	} else if err != nil {
		return "", false, err
	}
	return out.Metadata[writerKey], true, nil
}

func (u *upload) Abort() {
	if u.ended {
		return
	}
	u.fail(fs.ErrClosed)
	u.sending.Wait()
	u.ended, u.buffer = true, nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTime)
	defer cancel()
	var err error
	if u.id != nil {
		err = u.abort(ctx, u.key(u.path), u.id)
	}
	if u.mayExist && u.deleteOnAbort {
		var writer string
		failure := u.try(ctx, func() (err error) {
			writer, _, err = u.writer(ctx)
			return err
		})
		if writer == u.token {
			failure = u.Delete(ctx, u.path)
		}
		err = cmp.Or(err, failure)
	}
	if err != nil {
		slog.Warn("a failed upload could not be removed; the next start will do that", "object", u.Locate(u.path), "error", err)
	}
}

func (b *bucket) abort(ctx context.Context, key, id *string) error {
	_, err := call(ctx, b.retrier, func() (*s3.AbortMultipartUploadOutput, error) {
		return b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: key, UploadId: id})
	})
	if codeOf(err) == "NoSuchUpload" {
		return nil
	}
	return err
}

func (b *bucket) AbortUploads(ctx context.Context, prefix string) (err error) {
	pages := s3.NewListMultipartUploadsPaginator(b.client, &s3.ListMultipartUploadsInput{Bucket: &b.name, Prefix: new(b.keysUnder("") + prefix)})
	for pages.HasMorePages() {
		page, failure := call(ctx, b.retrier, func() (*s3.ListMultipartUploadsOutput, error) { return pages.NextPage(ctx) })
		if failure != nil {
			return b.describe(ctx, "list the uploads in", prefix, failure)
		}
		for _, left := range page.Uploads {
			err = errors.Join(err, b.abort(ctx, left.Key, left.UploadId))
		}
	}
	return b.describe(ctx, "abort the uploads in", prefix, err)
}
