package input

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"flightd/internal/fault"
)

// add finds the files under a path.
func (r *Rows) add(path string) error {
	if path == Stdin {
		if slices.ContainsFunc(r.files, func(f *file) bool { return f.path == Stdin }) {
			return fault.Invalid("standard input can be read only once")
		}
		r.files = append(r.files, &file{path: path, pipe: os.Stdin})
		return nil
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	for dir := absolute; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if err := refuseDelta(dir); err != nil {
			return err
		}
	}
	before := len(r.files)
	if err := r.walk(path, nil); err != nil {
		return err
	}
	if len(r.files) == before {
		return fault.Invalid("the folder %s has no files; names that start with . or _ do not count", path)
	}
	return nil
}

// refuseDelta refuses a Delta table, whose folder also holds rows that the table no longer has.
func refuseDelta(dir string) error {
	if info, _ := os.Stat(filepath.Join(dir, "_delta_log")); info != nil && info.IsDir() {
		return &Foreign{dir, "it is a Delta table, whose files may hold rows that it has removed. Load it from Python", "deltalake", "deltalake.DeltaTable(%q).scan()"}
	}
	return nil
}

// walk follows links, and passes over hidden names as pyarrow does.
func (r *Rows) walk(path string, parents []fs.FileInfo) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		f := &file{path: path}
		r.files = append(r.files, f)
		if !info.Mode().IsRegular() {
			if f.pipe, err = os.Open(path); err != nil {
				return err
			}
		}
		return f.readPartitions()
	}
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return fault.Invalid("%s links back to a folder that holds it", path)
	}
	if err := refuseDelta(path); err != nil {
		return err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		// Spark reads a partition whose column starts with _, so its rows must not go missing.
		if name[0] == '.' || name[0] == '_' && !strings.Contains(name, "=") {
			continue
		}
		if err := r.walk(filepath.Join(path, name), append(parents, info)); err != nil {
			return err
		}
	}
	return nil
}
