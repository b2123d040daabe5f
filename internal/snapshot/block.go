package snapshot

import (
	"iter"
	"sync"

	"github.com/tidwall/btree"

	"flightd/skip"
)

const (
	blockFiles = 64
	// manyFiles is the size of table from which skipping whole blocks saves more than merging their statistics
	// costs.
	manyFiles = 1024
)

// fileBlock holds the files of 64 consecutive ids. Those were written at about the same time, so a filter often
// rules them all out at once. A block is immutable once its snapshot is made, and later versions share it.
type fileBlock struct {
	files [blockFiles]*File
	count int

	merging sync.Once
	merged  *skip.Stats
}

func (s *fileBlock) stats() *skip.Stats {
	s.merging.Do(func() {
		parts := make([]*skip.Stats, 0, s.count)
		for _, f := range s.files {
			if f != nil {
				parts = append(parts, f.Stats)
			}
		}
		s.merged = skip.Merge(parts)
	})
	return s.merged
}

// Files yields the files in order of id.
func (s *Snapshot) Files() iter.Seq[*File] { return s.FilesUnless(nil) }

// FilesUnless is Files, but may leave out a block of files if ruledOut returns true for their merged statistics.
func (s *Snapshot) FilesUnless(ruledOut func(*skip.Stats) bool) iter.Seq[*File] {
	skipBlocks := ruledOut != nil && s.Totals.Files >= manyFiles
	return func(yield func(*File) bool) {
		for block := range s.blocks.Values() {
			if skipBlocks && block.count > 1 && ruledOut(block.stats()) {
				continue
			}
			for _, f := range &block.files {
				if f != nil && !yield(f) {
					return
				}
			}
		}
	}
}

// File returns the file with this id, or nil.
func (s *Snapshot) File(id FileID) *File {
	if block := s.blocks.Get(id / blockFiles); block != nil {
		return block.files[id%blockFiles]
	}
	return nil
}

// blockEditor changes the blocks of a new snapshot. It copies each block before its first change.
type blockEditor struct {
	blocks *btree.Map[FileID, *fileBlock]
	copied map[*fileBlock]bool
}

// swap puts f, which may be nil, in an id's place, and returns what was there.
func (s blockEditor) swap(id FileID, f *File) (old *File) {
	current, _ := s.blocks.Get(id / blockFiles)
	if !s.copied[current] {
		block := new(fileBlock)
		if current != nil {
			block.files, block.count = current.files, current.count
		}
		current, s.copied[block] = block, true
		s.blocks.Set(id/blockFiles, block)
	}
	old, current.files[id%blockFiles] = current.files[id%blockFiles], f
	if f != nil {
		current.count++
	}
	if old != nil {
		current.count--
	}
	if current.count == 0 {
		s.blocks.Delete(id / blockFiles)
	}
	return old
}
