// Package remote opens a store by its URL, and implements the one on S3.
package remote

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"

	"flightd/internal/fault"
	"flightd/internal/store"
)

// Open returns the store at s3://bucket/prefix or in an existing folder, so it is the inverse of
// Locate(""). It changes nothing in the store. Credentials, region and endpoint come from the AWS
// SDK's usual sources.
func Open(ctx context.Context, url string) (store.Store, error) {
	folder := strings.TrimPrefix(url, "file://")
	if !strings.Contains(folder, "://") {
		return openFolder(folder)
	}
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = maxRequests, maxRequests
	})
	settings, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(client))
	if err != nil {
		return nil, fmt.Errorf("load the AWS settings: %w", err)
	}
	return NewS3(url, settings, Timing{Stall: 10 * time.Second, Pause: 100 * time.Millisecond})
}

func openFolder(name string) (store.Store, error) {
	// Creating it would hide a share that is not mounted.
	if info, err := os.Stat(name); err != nil || !info.IsDir() {
		return nil, fault.Invalid("the store %q is neither s3://bucket/prefix nor an existing folder", name)
	}
	root, err := filepath.Abs(name)
	return store.NewDisk(root), err
}
