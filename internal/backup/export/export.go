// Package export is the server's side of a backup: it sends the manifest and the data files.
package export

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/index"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/txn"
)

const (
	// ManifestPart names the pieces of the manifest's export, which come first.
	ManifestPart = "manifest"
	// pieceBytes keeps a message, in base64, well under the 4 MiB that clients accept.
	pieceBytes = 1 << 20

	fingerprintBytes = 8
)

// Request asks for backup.
type Request struct {
	// Have is the concatenated Fingerprints of the data files that the caller already has.
	Have []byte `json:"have,omitempty"`
}

// Piece is the next bytes of the manifest's export, or of the data file with this FileName.
type Piece struct {
	Part  string `json:"part,omitempty"`
	Bytes []byte `json:"bytes,omitempty"`
}

// Outcome is the outcome of backup.
type Outcome struct {
	Time     time.Time         `json:"time"`
	Versions map[string]int64  `json:"versions"`
	Tokens   map[string][]byte `json:"tokens"`
}

// FileName names a data file by its id and its checksum, since two servers that were restored from one backup give
// the same ids to different files.
func FileName(f *snapshot.File) string {
	return fmt.Sprintf("%d/%d-%08x.parquet", f.Table, f.ID, f.Footer.Checksum)
}

// IndexName is FileName for an index file.
func IndexName(x *snapshot.Index) string {
	return fmt.Sprintf("%d/%d-%08x.index", x.Table, x.ID, x.Salt)
}

// Fingerprint is a short hash of a file's FileName and size, so that a million files fit one request.
func Fingerprint(name string, bytes int64) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", name, bytes))
	return sum[:fingerprintBytes]
}

// Run sends all tables as they are at one moment: the manifest, and then each index file and each file of a
// readable version that the caller lacks. Until it ends, no data file of those is deleted.
func Run(ctx context.Context, env *txn.Env, r Request, send func(Piece) error) (outcome Outcome, err error) {
	if _, err := auth.Require(ctx, auth.Admin, "*"); err != nil {
		return outcome, err
	}
	have := map[string]bool{}
	for fingerprint := range slices.Chunk(r.Have, fingerprintBytes) {
		have[string(fingerprint)] = true
	}
	out := &pieces{part: ManifestPart, send: send}
	outcome = Outcome{Time: time.Now().UTC(), Versions: map[string]int64{}}
	buffered := bufio.NewWriterSize(out, pieceBytes)
	pin, err := env.Manifest.Export(buffered)
	if err != nil {
		return outcome, err
	}
	defer pin.Release()
	files, err := env.Manifest.AllReadableFiles(pin.Catalog)
	if err := cmp.Or(err, buffered.Flush()); err != nil {
		return outcome, err
	}
	// No pin holds an index file, so these go first. The receiver does without one that is missing or stops short.
	for table := range pin.Catalog.Tables() {
		for _, x := range table.Indexes {
			if out.part = IndexName(x); have[string(Fingerprint(out.part, x.Bytes))] {
				continue
			} else if err := index.Copy(ctx, out, env.Store, x); err != nil && !errors.Is(err, fault.ErrCorrupt) {
				return outcome, err
			}
		}
	}
	for _, file := range files {
		if out.part = FileName(file); !have[string(Fingerprint(out.part, file.Bytes))] {
			if err := sendFile(ctx, env.Store, out, file); err != nil {
				return outcome, err
			}
		}
	}
	for table := range pin.Catalog.Tables() {
		outcome.Versions[table.Name] = table.Version
	}
	outcome.Tokens, err = auth.NewKeyring(env.Dir).Export(ctx)
	return outcome, err
}

func sendFile(ctx context.Context, st store.Store, out io.Writer, file *snapshot.File) error {
	err := store.CopyTo(ctx, out, st, store.Entry{Path: file.Path(), Bytes: file.Bytes})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.Corrupt("data file %s is missing or cut short; `flightd check` names its table", file.Path())
	}
	return err
}

// pieces sends what is written to it.
type pieces struct {
	part string
	send func(Piece) error
}

func (p *pieces) Write(bytes []byte) (int, error) {
	for piece := range slices.Chunk(bytes, pieceBytes) {
		if err := p.send(Piece{p.part, piece}); err != nil {
			return 0, err
		}
	}
	return len(bytes), nil
}
