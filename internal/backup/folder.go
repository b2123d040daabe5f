// Package backup keeps backups of a server in a folder, and makes data folders from them.
// docs/backup.md describes the folder.
package backup

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"

	"github.com/gofrs/flock"

	"flightd/internal/backup/export"
	"flightd/internal/fault"
	"flightd/internal/store"
	"flightd/manifest"
)

const (
	format = 1

	lockFile   = "flightd-backups"
	backupsDir = "backups"
	filesDir   = "files"
	// scratchDir holds what is not yet verified, or is being deleted. Each command that writes empties it.
	scratchDir = "scratch"
	// Both files of a backup are gzipped, because gzip has a checksum.
	indexFile    = "index.json.gz"
	manifestFile = "manifest.gz"
)

// Backup describes one backup.
type Backup struct {
	// ID rises by one with each backup in the folder.
	ID int `json:"-"`
	export.Outcome
	Format int `json:"format"`
	// Manifest is the name of the server's manifest.
	Manifest string `json:"manifest"`
	// Files gives the size of each data file and index file, by its name in filesDir.
	Files map[string]int64 `json:"files"`
}

// Bytes returns the size of the backup's data files.
func (b Backup) Bytes() (sum int64) {
	for _, bytes := range b.Files {
		sum += bytes
	}
	return sum
}

// Folder holds the backups of one server, which share their data files.
// INVARIANT: a file enters filesDir once it is verified, and a backup backupsDir once it is whole.
type Folder struct {
	disk *store.Disk
	lock *flock.Flock
}

// Open locks a folder of backups for reading. It writes nothing there.
func Open(dir string) (*Folder, error) {
	f := newFolder(dir)
	if _, err := os.Stat(f.lock.Path()); errors.Is(err, fs.ErrNotExist) {
		return nil, fault.NotFound("%s is not a folder that `flightd backup` made", dir)
	}
	return f, acquire(f.lock.TryRLock, dir)
}

// Create locks a folder of backups for writing. It makes one of an empty or missing folder.
func Create(dir string) (*Folder, error) {
	f := newFolder(dir)
	if empty, err := emptyUnless(dir, lockFile); err != nil {
		return nil, err
	} else if !empty {
		return nil, fault.Exists("%s holds other files than backups; give an empty or new folder", dir)
	}
	if err := acquire(f.lock.TryLock, dir); err != nil {
		return nil, err
	}
	if err := errors.Join(f.clearScratch(), os.MkdirAll(f.disk.Locate(backupsDir), 0o700)); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func newFolder(dir string) *Folder {
	disk := store.NewDisk(dir)
	return &Folder{disk, flock.New(disk.Locate(lockFile))}
}

func acquire(try func() (bool, error), dir string) error {
	locked, err := try()
	if err == nil && !locked {
		return fault.Exists("another command is using %s; try again when it has ended", dir)
	}
	return err
}

// emptyUnless creates a folder if need be, and reports whether it is empty or has an entry of this name.
func emptyUnless(dir, name string) (bool, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return false, err
	}
	entries, err := fs.Glob(os.DirFS(dir), "*")
	entries = slices.DeleteFunc(entries, func(entry string) bool { return entry == "lost+found" })
	return len(entries) == 0 || slices.Contains(entries, name), err
}

// Close unlocks the folder.
func (f *Folder) Close() error { return f.lock.Close() }

func (f *Folder) clearScratch() error { return os.RemoveAll(f.disk.Locate(scratchDir)) }

func backupDir(id int) string { return fmt.Sprintf("%s/%d", backupsDir, id) }

// IDs returns the ids of the backups, oldest first.
func (f *Folder) IDs() (ids []int, err error) {
	entries, err := os.ReadDir(f.disk.Locate(backupsDir))
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

// Read returns a backup. The id 0 stands for the latest.
func (f *Folder) Read(id int) (b Backup, err error) {
	ids, err := f.IDs()
	switch {
	case err != nil:
		return b, err
	case len(ids) == 0:
		return b, fault.NotFound("%s holds no finished backup", f.disk.Locate(""))
	case id == 0:
		id = ids[len(ids)-1]
	case !slices.Contains(ids, id):
		return b, fault.NotFound("%s has no backup %d; `flightd backups` lists those that it has", f.disk.Locate(""), id)
	}
	err = f.unzip(path.Join(backupDir(id), indexFile), func(r io.Reader) error {
		text, err := io.ReadAll(r)
		if err == nil {
			err = json.Unmarshal(text, &b)
		}
		if b.Format > format {
			return fmt.Errorf("it has format %d, and this flightd reads formats up to %d: upgrade flightd", b.Format, format)
		}
		return err
	})
	b.ID = id
	return b, err
}

// unzip calls read with the content of a gzipped file. The checksum is verified when read reaches the end.
func (f *Folder) unzip(name string, read func(io.Reader) error) error {
	file, err := os.Open(f.disk.Locate(name))
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := gzip.NewReader(file)
	if err == nil {
		err = read(content)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", file.Name(), err)
	}
	return nil
}

// importManifest makes a manifest in dir from that of the backup in a folder.
func (f *Folder) importManifest(backup, dir string) (m *manifest.Manifest, err error) {
	err = f.unzip(path.Join(backup, manifestFile), func(r io.Reader) error {
		m, err = manifest.Import(dir, r)
		return err
	})
	return m, err
}

// fileSizes returns the size of each data file in the folder, by name.
func (f *Folder) fileSizes(ctx context.Context) (map[string]int64, error) {
	entries, err := f.disk.List(ctx, filesDir)
	sizes := map[string]int64{}
	for _, entry := range entries {
		sizes[entry.Path[len(filesDir)+1:]] = entry.Bytes
	}
	return sizes, err
}

// requireFiles fails unless the folder has every data file of a backup.
func (f *Folder) requireFiles(ctx context.Context, b Backup) error {
	sizes, err := f.fileSizes(ctx)
	for name, bytes := range b.Files {
		if err == nil && sizes[name] != bytes {
			return fault.Corrupt("%s is missing or cut short", f.disk.Locate(path.Join(filesDir, name)))
		}
	}
	return err
}

// move renames a file or folder. SyncDir makes that durable.
func (f *Folder) move(from, to string) error {
	if err := os.MkdirAll(f.disk.Locate(path.Dir(to)), 0o700); err != nil {
		return err
	}
	return os.Rename(f.disk.Locate(from), f.disk.Locate(to))
}

// singleFile is a store that reads one file, whatever the path. It lets datafile.Verify, which asks for a data
// file's usual path, read the backup's copy.
type singleFile struct {
	*store.Disk
	name string
}

func (s singleFile) ReadAt(ctx context.Context, _ string, p []byte, offset int64) error {
	return s.Disk.ReadAt(ctx, s.name, p, offset)
}
