// Package auth says who is calling and what they may do: principals, their rights by table
// pattern, and the tokens that stand for them.
package auth

import (
	"context"
	"slices"
	"strings"

	"flightd/internal/fault"
	"flightd/manifest"
)

// Right is what may be done to a table. Each includes those before it. A writer may read because
// it could anyway: the count of rows that a delete matches answers any question about them.
type Right int

// The rights, from least to most.
const (
	Read Right = iota
	Write
	Admin
)

func (r Right) String() string { return [...]string{"read", "write", "admin"}[r] }

// Grants holds the table patterns of each right. In a pattern, * stands for any text.
type Grants struct {
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	Admin []string `json:"admin,omitempty"`
	// Monitor is the right to the metrics, which name tables and their keys.
	Monitor bool `json:"monitor,omitempty"`
}

// Principal is a caller. A nil one may do nothing.
type Principal struct {
	// ID is unique to a token. A transaction belongs to the ID that began it.
	ID string `json:"id"`
	// Name scopes request ids. Tokens may share one, so a retry made with a new token is still recognised.
	Name string `json:"name"`
	Grants
}

// Owner is the server itself, and every caller of a server that has no tokens.
var Owner = &Principal{Grants: Grants{Admin: []string{"*"}}}

// Follower is a standby or a replica that calls its primary. It has no right to any table, and no token has its name.
var Follower = &Principal{ID: "(follower)", Name: "(follower)"}

// errNoToken is the answer to a call that names no caller.
var errNoToken = fault.Unauthenticated(`this server needs a token: send the header "authorization: Bearer TOKEN", ` +
	"or give the token as the password")

type principalKey struct{}

// With returns a context whose calls are p's.
func With(ctx context.Context, p *Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// Caller returns the context's principal. Without one the call is refused.
func Caller(ctx context.Context) (*Principal, error) {
	if p, _ := ctx.Value(principalKey{}).(*Principal); p != nil {
		return p, nil
	}
	return nil, errNoToken
}

// Name returns the name of the context's principal, for logs.
func Name(ctx context.Context) string {
	if p, err := Caller(ctx); err == nil {
		return p.Name
	}
	return ""
}

// Require returns the caller, if it has a right to a table. The answer does not depend on
// whether the table exists.
func Require(ctx context.Context, right Right, table string) (*Principal, error) {
	p, err := Caller(ctx)
	if err == nil && !p.May(right, table) {
		return nil, fault.Denied("token %q has no %s right to table %.255q; ask for a token that has", p.Name, right, table)
	}
	return p, err
}

// May reports whether p has a right to a table.
func (p *Principal) May(right Right, table string) bool {
	if p == nil {
		return false
	}
	table = manifest.Fold(table)
	covers := func(pattern string) bool { return matches(manifest.Fold(pattern), table) }
	return slices.ContainsFunc(p.Admin, covers) ||
		right <= Write && slices.ContainsFunc(p.Write, covers) ||
		right == Read && slices.ContainsFunc(p.Read, covers)
}

// OwnsAll reports whether p is an admin of every table that there could be.
func (p *Principal) OwnsAll() bool { return p != nil && slices.Contains(p.Admin, "*") }

// MayMonitor reports whether p may read the metrics.
func (p *Principal) MayMonitor() bool { return p.OwnsAll() || p != nil && p.Monitor }

// matches is not path.Match, whose * stops at a slash and to which [, ? and \ are special.
func matches(pattern, name string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return name == prefix
	}
	name, found := strings.CutPrefix(name, prefix)
	for found {
		var part string
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(name, part)
		}
		_, name, found = strings.Cut(name, part)
	}
	return false
}
