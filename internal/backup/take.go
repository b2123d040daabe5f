package backup

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"flightd/internal/backup/export"
	"flightd/internal/client"
	"flightd/internal/datafile"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
)

// partialDir holds a backup until it is whole.
const partialDir = scratchDir + "/backup"

// TakeOptions configures Take.
type TakeOptions struct {
	// Full also copies the files that the folder already has, which repairs any that were damaged there.
	Full bool
}

// Taken is a new backup, with what it cost.
type Taken struct {
	Backup
	FilesCopied int
	BytesCopied int64
}

// Take adds a backup of a live server. If it fails, the next one goes on from the files it verified.
func (f *Folder) Take(ctx context.Context, server *client.Client, options TakeOptions) (taken Taken, err error) {
	defer func() { err = errors.Join(err, f.clearScratch()) }()
	var request export.Request
	if !options.Full {
		sizes, err := f.fileSizes(ctx)
		if err != nil {
			return taken, err
		}
		for name, bytes := range sizes {
			request.Have = append(request.Have, export.Fingerprint(name, bytes)...)
		}
	}
	r := &receiver{Folder: f, taken: Taken{Backup: Backup{Format: format, Files: map[string]int64{}}}}
	if err := r.receive(ctx, server, request); err != nil {
		return taken, err
	}
	if err := r.listIndexes(ctx); err != nil {
		return taken, err
	}
	return r.taken, f.publish(ctx, r.taken.Backup)
}

// publish writes the index of the backup in partialDir, and moves that into backupsDir.
func (f *Folder) publish(ctx context.Context, b Backup) error {
	if err := f.requireFiles(ctx, b); err != nil {
		return err
	}
	dirs := map[string]bool{partialDir: true}
	for name := range b.Files {
		dirs[path.Join(filesDir, path.Dir(name))] = true
	}
	if err := store.Write(ctx, f.disk.Replace, path.Join(partialDir, indexFile), func(w io.Writer) error {
		zipped := gzip.NewWriter(w)
		return errors.Join(json.NewEncoder(zipped).Encode(b), zipped.Close())
	}); err != nil {
		return err
	}
	for dir := range dirs {
		if err := f.disk.SyncDir(ctx, dir); err != nil {
			return err
		}
	}
	if err := f.move(partialDir, backupDir(b.ID)); err != nil {
		return err
	}
	return f.disk.SyncDir(ctx, backupsDir)
}

// receiver stores the parts of one backup as they come.
type receiver struct {
	*Folder
	taken Taken
	// files holds the data files that the manifest names, by export.FileName. It is nil until the manifest has
	// arrived.
	files     map[string]*snapshot.File
	indexes   map[string]*snapshot.Index
	verifying *errgroup.Group

	// part names what is being received. Its bytes go to out, which writes to file, and finish completes it.
	part   string
	file   store.Writer
	out    io.Writer
	finish func() error
}

func (r *receiver) receive(ctx context.Context, server *client.Client, request export.Request) error {
	r.verifying, ctx = errgroup.WithContext(ctx)
	r.verifying.SetLimit(runtime.GOMAXPROCS(0))
	err := server.Stream(ctx, "backup", request, func(result json.RawMessage) error {
		var message struct {
			export.Piece
			export.Outcome
		}
		if err := json.Unmarshal(result, &message); err != nil {
			return err
		}
		if message.Part != r.part {
			if err := r.switchPart(ctx, message.Part); err != nil {
				return err
			}
		}
		if message.Part == "" {
			r.taken.Outcome = message.Outcome
			return nil
		}
		_, err := r.out.Write(message.Bytes)
		return err
	})
	if r.file != nil {
		r.file.Abort()
	}
	if err == nil && (r.files == nil || r.taken.Versions == nil) {
		err = errors.New("the server ended the backup early")
	}
	// A file that fails verification cancels the stream, and is the cause to report.
	return cmp.Or(r.verifying.Wait(), err)
}

// switchPart ends the current part, and starts another unless the name is empty.
func (r *receiver) switchPart(ctx context.Context, part string) (err error) {
	if r.part != "" {
		if err := r.finish(); err != nil {
			return err
		}
	}
	switch r.part = part; {
	case part == "":
		return nil
	case part == export.ManifestPart:
		return r.startManifest(ctx)
	case r.indexes[part] != nil:
		return r.startIndex(ctx, part)
	case r.files[part] == nil:
		return fmt.Errorf("the server sent %q, which is not in its manifest", part)
	}
	return r.startFile(ctx, part)
}

func (r *receiver) startManifest(ctx context.Context) (err error) {
	if r.file, err = r.disk.Create(ctx, path.Join(partialDir, manifestFile)); err != nil {
		return err
	}
	zipped := gzip.NewWriter(r.file)
	r.out, r.finish = zipped, func() error {
		if err := errors.Join(zipped.Close(), r.file.Finish()); err != nil {
			return err
		}
		return r.readManifest()
	}
	return nil
}

// readManifest imports the received manifest into a scratch folder. That proves that it can be restored, and says
// which files the backup needs.
func (r *receiver) readManifest() error {
	m, err := r.importManifest(partialDir, r.disk.Locate(path.Join(scratchDir, "trial")))
	if err != nil {
		return err
	}
	defer m.Close()
	files, err := m.AllReadableFiles(m.Catalog())
	if err != nil {
		return err
	}
	r.files, r.indexes, r.taken.Manifest = map[string]*snapshot.File{}, indexesByName(m), m.Identity().Name
	for _, file := range files {
		name := export.FileName(file)
		r.files[name], r.taken.Files[name] = file, file.Bytes
	}
	r.taken.ID, err = r.nextID(r.taken.Manifest)
	return err
}

// nextID returns the id of a new backup. It refuses the manifest of another server, because Prune would then
// delete the first server's backups.
func (f *Folder) nextID(manifest string) (int, error) {
	ids, err := f.IDs()
	if err != nil || len(ids) == 0 {
		return 1, err
	}
	// A damaged backup must not keep a good one from being taken.
	for _, id := range slices.Backward(ids) {
		if b, err := f.Read(id); err == nil && b.Manifest != manifest {
			return 0, fault.Exists("%s holds the backups of another data folder; give this server a folder of its own", f.disk.Locate(""))
		} else if err == nil {
			break
		}
	}
	return ids[len(ids)-1] + 1, nil
}

// startCopy receives a file into the scratch folder, and calls verify with its path there once it is whole.
func (r *receiver) startCopy(ctx context.Context, name string, verify func(unverified string) error) (err error) {
	unverified := path.Join(scratchDir, filesDir, name)
	if r.file, err = r.disk.Create(ctx, unverified); err != nil {
		return err
	}
	r.out, r.finish = r.file, func() error {
		if err := r.file.Finish(); err != nil {
			return err
		}
		return verify(unverified)
	}
	return nil
}

func (r *receiver) startFile(ctx context.Context, name string) error {
	file := r.files[name]
	return r.startCopy(ctx, name, func(unverified string) error {
		r.taken.FilesCopied++
		r.taken.BytesCopied += file.Bytes
		r.verifying.Go(func() (err error) {
			defer fault.Recover(&err)
			// A complete file is verified and kept even if the stream breaks now, so the next backup need not copy
			// it.
			if err := datafile.Verify(context.WithoutCancel(ctx), singleFile{r.disk, unverified}, file); err != nil {
				return fmt.Errorf("the copy from the server is bad: %w", err)
			}
			return r.move(unverified, path.Join(filesDir, name))
		})
		return nil
	})
}
