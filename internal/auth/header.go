package auth

import (
	"bytes"
	"encoding/base64"
	"strings"
)

// TokenIn returns the bearer token or Basic password in a call's authorization headers, or "".
// A Basic user name is ignored.
func TokenIn(headers []string) string {
	for _, header := range headers {
		scheme, value, _ := strings.Cut(strings.TrimSpace(header), " ")
		switch value = strings.TrimSpace(value); strings.ToLower(scheme) {
		case "bearer":
			return value
		case "basic":
			// Go's Flight client, and so ADBC, sends no padding.
			if pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "=")); err == nil {
				return string(bytes.TrimSpace(pair[bytes.LastIndexByte(pair, ':')+1:]))
			}
		}
	}
	return ""
}
