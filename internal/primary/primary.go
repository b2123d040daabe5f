// Package primary decides whether a server may write to a store, and makes it the one that does.
//
// A primary deletes the files that its manifest does not list, which is safe only if that manifest is the latest one
// for the store. A store outside the data folder has a log, from which the manifest catches up. A data folder that
// holds its own files has a stamp, by which an old copy of the manifest is refused.
package primary

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"flightd/internal/commitlog"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

// DefaultHeartbeat is how often an idle primary writes to its log.
const DefaultHeartbeat = 2 * time.Second

// ErrHeld is wrapped by the refusal to start on a store whose primary is alive.
var ErrHeld = errors.New("another server is the primary")

// Options names a data folder and the store of its files.
type Options struct {
	Dir      string
	Manifest *manifest.Manifest
	Store    store.Store
	// Address, Secret and Silence are what the log says of this server. Silence is three heartbeats by default.
	Address, Secret string
	Silence         time.Duration
	// Timing has DefaultHeartbeat for its defaults.
	manifest.Timing
}

// location returns where the files are, or "" if they are in the data folder.
func (o Options) location() string {
	if at := o.Store.Locate(""); at != o.Dir {
		return at
	}
	return ""
}

func (o Options) heartbeat() time.Duration { return cmp.Or(o.Heartbeat, DefaultHeartbeat) }

// Start makes a server the primary, unless its data folder does not go with the store or another primary is alive.
// It returns the files that no version needs, which a crash left behind.
func Start(ctx context.Context, o Options) (orphans []string, err error) {
	start := o.startWithLog
	if o.location() == "" {
		start = o.startAlone
	}
	files, err := start(ctx)
	if err != nil {
		return nil, err
	}
	// The files were listed before this server began, and none had an id that it will hand out.
	return o.orphans(o.Manifest.Catalog(), math.MaxUint64, files), nil
}

func (o Options) startAlone(ctx context.Context) ([]store.Entry, error) {
	if err := o.matchWithoutLog(ctx); err != nil {
		return nil, err
	}
	files, err := o.listFiles(ctx)
	if err != nil {
		return nil, err
	} else if err := o.startStamp(ctx); err != nil {
		return nil, err
	}
	return files, o.begin(ctx)
}

func (o Options) startWithLog(ctx context.Context) ([]store.Entry, error) {
	err := o.catchUp(ctx)
	if errors.Is(err, commitlog.ErrNoLog) {
		if err = o.createLog(ctx); err == nil {
			err = o.catchUp(ctx)
		}
	}
	for ; err == nil; err = o.Manifest.CatchUp(ctx) {
		if err := o.awaitVacancy(ctx); err != nil {
			return nil, err
		}
		files, err := o.listFiles(ctx)
		if err == nil {
			err = o.takeOver(ctx, IsOwn(o) && o.tokensWereDeleted())
		}
		if !errors.Is(err, commitlog.ErrNotPrimary) {
			return files, err
		}
	}
	return nil, err
}

// createLog gives a log to a store that is empty, or that goes with the manifest.
func (o Options) createLog(ctx context.Context) error {
	if err := o.matchWithoutLog(ctx); err != nil {
		return err
	} else if _, err := o.listFiles(ctx); err != nil {
		return err
	} else if err := store.CheckExclusive(ctx, o.Store, commitlog.EntryDir); err != nil {
		return err
	} else if err := o.shutOutLeases(ctx); err != nil {
		return err
	}
	_, tokens, err := o.mergeTokens(ctx)
	if err != nil {
		return err
	}
	return o.Manifest.CreateLog(ctx, tokens)
}

// awaitVacancy returns once the last primary has stepped down or has been silent for long enough, or at once if it
// was this data folder. It fails if that primary writes meanwhile.
func (o Options) awaitVacancy(ctx context.Context) error {
	seen, since := o.Manifest.Position(), time.Now()
	if seen.SteppedDown || IsOwn(o) {
		return nil
	}
	slog.Info("waiting to see whether the store's primary is alive", "primary", seen.Primary.Address, "seconds", seen.Primary.Silence.Seconds())
	for time.Since(since) < seen.Primary.Silence {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(seen.Primary.Silence/12, time.Second)):
		}
		if err := o.Manifest.CatchUp(ctx); err != nil {
			return err
		} else if now := o.Manifest.Position(); now.SteppedDown {
			return nil
		} else if now.Slot > seen.Slot {
			return fmt.Errorf("%w of the store %s, at %s: stop it first, or start this one with --standby or --replica",
				ErrHeld, o.location(), cmp.Or(now.Primary.Address, "an unknown address"))
		}
	}
	return nil
}

// Follow ties a manifest to the log of its store, and catches up. It writes nothing to the store. It fails with
// commitlog.ErrNoLog until a primary has started there.
func Follow(ctx context.Context, o Options) error {
	if err := o.catchUp(ctx); err != nil {
		return err
	}
	return SyncTokens(ctx, o)
}

// Verify fails unless the store goes with the manifest, which catches up if there is a log. It writes nothing to the store.
func Verify(ctx context.Context, o Options) error {
	if o.location() != "" {
		if err := o.catchUp(ctx); !errors.Is(err, commitlog.ErrNoLog) {
			return err
		}
	}
	return o.matchWithoutLog(ctx)
}

func (o Options) catchUp(ctx context.Context) (err error) {
	m := o.Manifest
	if !m.HasLog() {
		m.UseLog(o.Store)
	}
	if m.Position().Slot > 0 || !m.IsBlank() {
		err = commitlog.Log{Store: o.Store}.Verify(ctx, m.Position(), m.Dir())
	}
	if err == nil {
		err = m.CatchUp(ctx)
	}
	if errors.Is(err, commitlog.ErrOtherLog) {
		return fmt.Errorf("the data folder %s belongs to another store than %s: %s", o.Dir, o.location(),
			o.remedy("give an empty --data, which is then rebuilt from the store"))
	}
	return err
}

// Promote makes a follower the primary at once. It fails with commitlog.ErrNotPrimary if the log has an entry that
// the manifest has not applied. orphans lists the store, and returns the files that no version needs.
func Promote(ctx context.Context, o Options) (orphans func(context.Context) ([]string, error), err error) {
	catalog, limit := o.Manifest.Catalog(), o.Manifest.Identity().IDLimit
	if err := o.takeOver(ctx, false); err != nil {
		return nil, err
	}
	return func(ctx context.Context) ([]string, error) {
		files, err := o.Store.List(ctx, snapshot.DataDir)
		return o.orphans(catalog, limit, files), err
	}, nil
}

// takeOver drops the log's tokens if their folder was deleted from the last primary, which is how a user turns them off.
func (o Options) takeOver(ctx context.Context, dropTokens bool) error {
	id, err := o.serverID(ctx)
	if err == nil && !dropTokens {
		err = SyncTokens(ctx, o)
	}
	if err == nil {
		err = store.CheckExclusive(ctx, o.Store, commitlog.EntryDir)
	}
	if err != nil {
		return err
	}
	me := commitlog.Server{ID: id, Address: o.Address, Secret: o.Secret, Silence: cmp.Or(o.Silence, 3*o.heartbeat())}
	timing := manifest.Timing{Heartbeat: o.heartbeat(), TrimDelay: cmp.Or(o.TrimDelay, DefaultHeartbeat)}
	if err := o.Manifest.TakeOver(ctx, me, timing); err != nil {
		return err
	}
	if logged, _ := o.Manifest.Tokens(); dropTokens && logged != nil {
		slog.Warn("the folder of tokens was deleted, so calls need none from now on")
		err = o.Manifest.SetTokens(nil)
	}
	if err == nil {
		err = o.begin(ctx)
	}
	if err == nil {
		err = SyncTokens(ctx, o)
	}
	if err != nil {
		return errors.Join(err, o.Manifest.StepDown(ctx))
	}
	return nil
}

// begin makes a primary's first write, and cleans up after the one before.
func (o Options) begin(ctx context.Context) error {
	leased := o.Manifest.Identity().StoredLease > 0
	if err := o.Manifest.Begin(o.location()); err != nil {
		return err
	}
	err := o.Store.AbortUploads(ctx, snapshot.DataDir+"/")
	if o.Manifest.HasLog() {
		err = errors.Join(err, commitlog.Log{Store: o.Store}.DeleteUnfinished(ctx))
	}
	if leased {
		err = errors.Join(err, o.deleteLeases(ctx))
	}
	if err != nil {
		slog.Warn("what an earlier server left may still take up space", "error", err)
	}
	return nil
}
