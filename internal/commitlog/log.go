// Package commitlog keeps a sequence of entries in a store, and lets one server at a time append to it. It does not
// know what the entries hold. docs/object-storage.md describes the protocol.
//
// Entry n is the file log/<n>, which is made by a conditional create, so each slot has one writer. A server becomes
// the primary by writing the next slot with a higher epoch, and the old primary's next write then fails.
// checkpoints/<n> holds the effect of all entries up to n, so that earlier ones can be deleted.
//
// No rule here uses a clock: any server may pause for any time between two steps, and any request may arrive late
// or twice.
package commitlog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"time"

	"flightd/internal/fault"
	"flightd/internal/store"
)

// The folders of a log in its store.
const (
	EntryDir      = "log"
	CheckpointDir = "checkpoints"
)

var (
	// ErrNoLog is returned for a store that has no log.
	ErrNoLog = errors.New("the store has no log")
	// ErrOtherLog is returned for a position that belongs to another log.
	ErrOtherLog = errors.New("the store has another log")
	// ErrTrimmed tells a reader that the entries it needs are deleted, so that it must load the checkpoint.
	ErrTrimmed = errors.New("the log is trimmed past this position")
	// ErrNotPrimary is returned for a write that certainly did not happen, because this server is not the primary.
	ErrNotPrimary = fault.Unavailable("this server is not the primary of its store")
	// ErrUncertain wraps a failed write that may be stored all the same.
	ErrUncertain = errors.New("outcome unknown: the commit may or may not have landed")

	errTakenOver = fault.Unavailable("another server has taken the store over")
)

// Server names a primary.
type Server struct {
	// ID stays the same when a server restarts with its data folder.
	ID string `cbor:"1,keyasint,omitempty"`
	// Address is the URL at which clients reach it.
	Address string `cbor:"2,keyasint,omitempty"`
	// Secret lets the servers that can read the store call it.
	Secret string `cbor:"3,keyasint,omitempty"`
	// Silence is how long others should see no new entry before they take over.
	Silence time.Duration `cbor:"4,keyasint,omitempty"`
}

// Position is a slot of a log, and all that the entries up to it say about the log itself.
type Position struct {
	// Log is the log's random name.
	Log  string `cbor:"1,keyasint,omitempty"`
	Slot uint64 `cbor:"2,keyasint"`
	// Epoch counts the take-overs.
	Epoch uint64 `cbor:"3,keyasint,omitempty"`
	// Term is a random name for the epoch. Two positions with the same slot and term have the same history.
	Term    string `cbor:"4,keyasint,omitempty"`
	Primary Server `cbor:"5,keyasint"`
	// SteppedDown says that the primary writes no more, so that another server need not wait for its silence.
	SteppedDown bool `cbor:"6,keyasint,omitempty"`
	// Fences are the slots that were taken from a primary that had not stepped down, in order. That primary may
	// still try to write its slot, so these entries are never deleted.
	Fences []uint64 `cbor:"7,keyasint,omitempty"`
}

// Entry is the content of one slot. A heartbeat, a take-over and a step-down have no Body.
type Entry struct {
	Position
	Body []byte
}

// Log is the log in a store. It has no state, and is safe for concurrent use.
type Log struct{ Store store.Store }

// RequireMounted fails if a store that is a folder has lost its log, as when a share is unmounted. A write would make
// the folders again, on another disk.
func (l Log) RequireMounted() error {
	if l.Store.Remote() {
		return nil
	} else if _, err := os.Stat(l.Store.Locate(CheckpointDir)); err != nil {
		return fault.Unavailable("the store has lost its log; is it still mounted? %v", err)
	}
	return nil
}

// fileName has a fixed width, so that names sort by slot.
func fileName(slot uint64) string { return fmt.Sprintf("%020d", slot) }

func entryPath(slot uint64) string      { return path.Join(EntryDir, fileName(slot)) }
func checkpointPath(slot uint64) string { return path.Join(CheckpointDir, fileName(slot)) }

// file is a listed entry or checkpoint.
type file struct {
	store.Entry
	slot uint64
}

// list returns the files of a folder from a slot on, in order.
func (l Log) list(ctx context.Context, dir string, from uint64) (files []file, err error) {
	after := ""
	if from > 0 {
		after = fileName(from - 1)
	}
	entries, err := l.Store.ListAfter(ctx, dir, after)
	for _, entry := range entries {
		if slot, err := strconv.ParseUint(path.Base(entry.Path), 10, 64); err == nil && entry.Path == path.Join(dir, fileName(slot)) {
			files = append(files, file{entry, slot})
		}
	}
	return files, err
}

func (l Log) damaged(name string, cause error) error {
	return fmt.Errorf("%s cannot be used: %w", l.Store.Locate(name), cause)
}

func (l Log) missing(slot uint64) error {
	return fault.Corrupt("the log entry %s is missing", l.Store.Locate(entryPath(slot)))
}
