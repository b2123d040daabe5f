package snapshot

import (
	"iter"
	"sync"

	"github.com/tidwall/btree"

	"flightd/skip"
)

const (
	shelfFiles = 64
	// manyFiles is the size from which judging shelves saves more than summing them up costs.
	manyFiles = 1024
)

// shelf holds the files whose ids are neighbours. Those were written together, so they tend to
// be ruled out together. It is immutable once its snapshot is made, and later versions share it.
type shelf struct {
	files [shelfFiles]*File
	count int

	summing sync.Once
	sum     *skip.Stats
}

func (s *shelf) stats() *skip.Stats {
	s.summing.Do(func() {
		parts := make([]*skip.Stats, 0, s.count)
		for _, f := range s.files {
			if f != nil {
				parts = append(parts, f.Stats)
			}
		}
		s.sum = skip.Merge(parts)
	})
	return s.sum
}

// Files yields the files in order of id.
func (s *Snapshot) Files() iter.Seq[*File] { return s.FilesUnless(nil) }

// FilesUnless is Files, but may leave out sets of files whose joint statistics ruledOut rejects.
func (s *Snapshot) FilesUnless(ruledOut func(*skip.Stats) bool) iter.Seq[*File] {
	judging := ruledOut != nil && s.Totals.Files >= manyFiles
	return func(yield func(*File) bool) {
		for shelf := range s.shelves.Values() {
			if judging && shelf.count > 1 && ruledOut(shelf.stats()) {
				continue
			}
			for _, f := range &shelf.files {
				if f != nil && !yield(f) {
					return
				}
			}
		}
	}
}

// File returns the file with this id, or nil.
func (s *Snapshot) File(id FileID) *File {
	if shelf := s.shelves.Get(id / shelfFiles); shelf != nil {
		return shelf.files[id%shelfFiles]
	}
	return nil
}

// shelver changes a new snapshot's shelves, and copies each the first time.
type shelver struct {
	shelves *btree.Map[FileID, *shelf]
	own     map[*shelf]bool
}

// swap puts f, which may be nil, in an id's place, and returns what was there.
func (s shelver) swap(id FileID, f *File) (old *File) {
	current, _ := s.shelves.Get(id / shelfFiles)
	if !s.own[current] {
		copied := new(shelf)
		if current != nil {
			copied.files, copied.count = current.files, current.count
		}
		current, s.own[copied] = copied, true
		s.shelves.Set(id/shelfFiles, copied)
	}
	old, current.files[id%shelfFiles] = current.files[id%shelfFiles], f
	if f != nil {
		current.count++
	}
	if old != nil {
		current.count--
	}
	if current.count == 0 {
		s.shelves.Delete(id / shelfFiles)
	}
	return old
}
