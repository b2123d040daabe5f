package table

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

const (
	// ManifestPart names the pieces of the manifest's export, which come first.
	ManifestPart = "manifest"
	// pieceBytes keeps a message, in base64, well under the 4 MiB that clients accept.
	pieceBytes = 1 << 20

	fingerprintBytes = 8
)

// BackupRequest is the body of backup.
type BackupRequest struct {
	// Have joins the Fingerprint of each data file that the caller holds.
	Have []byte `json:"have,omitempty"`
}

// Piece is the next bytes of the manifest's export, or of the data file with this BackupName.
type Piece struct {
	Part  string `json:"part,omitempty"`
	Bytes []byte `json:"bytes,omitempty"`
}

// BackedUp is the outcome of backup.
type BackedUp struct {
	Time     time.Time         `json:"time"`
	Versions map[string]int64  `json:"versions"`
	Tokens   map[string][]byte `json:"tokens"`
}

// BackupName names a data file by its content too, since two servers that were restored from one
// backup give the same ids to different files.
func BackupName(f *snapshot.File) string {
	return fmt.Sprintf("%d/%d-%08x.parquet", f.Table, f.ID, f.Footer.Checksum)
}

// Fingerprint stands for a file's BackupName and size, so that a million fit one request.
func Fingerprint(name string, bytes int64) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", name, bytes))
	return sum[:fingerprintBytes]
}

// Backup sends all tables as they are at one moment: the manifest, and then each file of a
// readable version that the caller lacks. Until it ends, none of these is deleted.
func (db *DB) Backup(ctx context.Context, r BackupRequest, send func(Piece) error) (outcome BackedUp, err error) {
	if _, err := auth.Require(ctx, auth.Admin, "*"); err != nil {
		return outcome, err
	}
	have := map[string]bool{}
	for fingerprint := range slices.Chunk(r.Have, fingerprintBytes) {
		have[string(fingerprint)] = true
	}
	out := &pieces{part: ManifestPart, send: send}
	outcome = BackedUp{Time: time.Now().UTC(), Versions: map[string]int64{}}
	buffered := bufio.NewWriterSize(out, pieceBytes)
	pin, err := db.manifest.Export(buffered)
	if err != nil {
		return outcome, err
	}
	defer pin.Release()
	files, err := ReadableFiles(db.manifest, pin.Catalog)
	if err := cmp.Or(err, buffered.Flush()); err != nil {
		return outcome, err
	}
	for _, file := range files {
		if out.part = BackupName(file); !have[string(Fingerprint(out.part, file.Bytes))] {
			if err := db.sendFile(ctx, out, file); err != nil {
				return outcome, err
			}
		}
	}
	for table := range pin.Catalog.Tables() {
		outcome.Versions[table.Name] = table.Version
	}
	outcome.Tokens, err = auth.NewKeyring(db.options.Dir).Export(ctx)
	return outcome, err
}

func (db *DB) sendFile(ctx context.Context, out io.Writer, file *snapshot.File) error {
	err := store.CopyTo(ctx, out, db.store, store.Entry{Path: file.Path(), Bytes: file.Bytes})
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

// ReadableFiles replays every readable version, which must be pinned, and returns their files.
func ReadableFiles(m *manifest.Manifest, catalog manifest.Catalog) (all []*snapshot.File, err error) {
	for table := range catalog.Tables() {
		files, err := readableFiles(m, table)
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", table.Name, err)
		}
		all = slices.AppendSeq(all, maps.Values(files))
	}
	slices.SortFunc(all, func(a, b *snapshot.File) int { return cmp.Compare(a.ID, b.ID) })
	return all, nil
}
