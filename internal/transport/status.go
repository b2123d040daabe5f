package transport

import (
	"context"
	"errors"
	"strings"
	"syscall"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flightd/internal/fault"
)

// maxStatusBytes keeps an escaped message within the 8 KiB of trailers that clients accept.
const maxStatusBytes = 2000

var statusCodes = []struct {
	kind error
	code codes.Code
}{
	{fault.ErrCorrupt, codes.DataLoss},
	{fault.ErrConflict, codes.Aborted},
	{fault.ErrExhausted, codes.ResourceExhausted},
	{syscall.ENOSPC, codes.ResourceExhausted},
	{fault.ErrInvalid, codes.InvalidArgument},
	{fault.ErrNotFound, codes.NotFound},
	{fault.ErrExists, codes.AlreadyExists},
	{fault.ErrUnauthenticated, codes.Unauthenticated},
	{fault.ErrDenied, codes.PermissionDenied},
	{fault.ErrUnavailable, codes.Unavailable},
	{context.Canceled, codes.Canceled},
	{context.DeadlineExceeded, codes.DeadlineExceeded},
}

// toStatus gives *err its gRPC code.
func toStatus(err *error) {
	if _, isStatus := status.FromError(*err); isStatus {
		return
	}
	code := codes.Internal
	for _, known := range statusCodes {
		if errors.Is(*err, known.kind) {
			code = known.code
			break
		}
	}
	message := (*err).Error()
	if len(message) > maxStatusBytes {
		// The cause comes first and the advice last, with the user's long text between.
		message = message[:maxStatusBytes/2] + " ... " + message[len(message)-maxStatusBytes/2:]
	}
	message = strings.ToValidUTF8(message, "?")
	*err = status.Error(code, message)
}
