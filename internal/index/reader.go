package index

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/value"
)

const (
	// A block is the unit of reading: one page on a disk, and remoteBlockPages in a remote store, where a request costs
	// more than their bytes.
	remoteBlockPages = 32
	// MaxBlockBytes bounds the size of a block.
	MaxBlockBytes = remoteBlockPages * (headerBytes + entryBytes*(bucketEntries+bucketEntries/spareShare+1))
)

// Cache keeps blocks whose checksums are right.
type Cache interface {
	// Block returns nil for one that is not there.
	Block(index snapshot.FileID, number int) []byte
	Keep(index snapshot.FileID, number int, block []byte)
}

// Reader reads index files. It is safe for concurrent use.
type Reader struct {
	Store store.Store
	// Cache may be nil.
	Cache Cache
}

// Keys are the hashes of values to look for.
type Keys struct{ sorted []entry }

// NewKeys returns the keys of some values of a column. Null is a value like any other.
func NewKeys(values []value.Value) Keys {
	var scratch []byte
	keys := make([]entry, len(values))
	for i, v := range values {
		keys[i] = hash(v, &scratch)
	}
	slices.Sort(keys)
	return Keys{keys}
}

// Split divides keys by the block of x that they lead to, so that Find can read the blocks in parallel.
func (r Reader) Split(x *snapshot.Index, keys Keys) (byBlock []Keys) {
	pages := r.blockPages()
	for rest := keys.sorted; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].bucket(x.Buckets)/pages == rest[0].bucket(x.Buckets)/pages {
			n++
		}
		byBlock, rest = append(byBlock, Keys{rest[:n]}), rest[n:]
	}
	return byBlock
}

// Find returns the row groups that hold any of the keys, and rarely another, as x numbers them. A damaged or missing file
// gives fault.ErrCorrupt.
func (r Reader) Find(ctx context.Context, x *snapshot.Index, keys Keys) (_ *bitset.BitSet, err error) {
	found := bitset.New(uint(x.Groups))
	var block []byte
	pages, size, loaded := r.blockPages(), pageBytes(x), -1
	for _, key := range keys.sorted {
		bucket := key.bucket(x.Buckets)
		for number, next := bucket, bucket; next <= bucket; number++ {
			if number/pages != loaded {
				loaded = number / pages
				if block, err = r.block(ctx, x, loaded); err != nil {
					return nil, err
				}
			}
			p := page(block[number%pages*size:][:size])
			p.find(key, found)
			next = p.nextBucket()
		}
	}
	return found, nil
}

func (r Reader) blockPages() int {
	if r.Store.Remote() {
		return remoteBlockPages
	}
	return 1
}

func (r Reader) block(ctx context.Context, x *snapshot.Index, number int) ([]byte, error) {
	if r.Cache != nil {
		if block := r.Cache.Block(x.ID, number); block != nil {
			return block, nil
		}
	}
	block, err := readPages(ctx, r.Store, x, number*r.blockPages(), r.blockPages())
	if err == nil && r.Cache != nil {
		r.Cache.Keep(x.ID, number, block)
	}
	return block, err
}

// readPages reads and checks up to count pages.
func readPages(ctx context.Context, st store.Store, x *snapshot.Index, first, count int) ([]byte, error) {
	size := pageBytes(x)
	offset := int64(first) * int64(size)
	pages := make([]byte, min(int64(count*size), x.Bytes-offset))
	switch err := st.ReadAt(ctx, x.Path(), pages, offset); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, damaged(x, "is missing")
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, damaged(x, "is cut short")
	case err != nil:
		return nil, err
	}
	for i := range len(pages) / size {
		if p := page(pages[i*size:][:size]); !p.intact(x, first+i) {
			return nil, damaged(x, "fails a checksum")
		} else if !p.bounded(x, first+i) {
			return nil, damaged(x, "has a page with an impossible header")
		}
	}
	return pages, nil
}

// Copy writes an index file to w, and checks each page on the way.
func Copy(ctx context.Context, w io.Writer, st store.Store, x *snapshot.Index) error {
	const pagesPerRead = 256
	for first := 0; first < int(x.Bytes/int64(pageBytes(x))); first += pagesPerRead {
		pages, err := readPages(ctx, st, x, first, pagesPerRead)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		} else if _, err := w.Write(pages); err != nil {
			return err
		}
	}
	return nil
}

// Verify checks every page of an index file.
func Verify(ctx context.Context, st store.Store, x *snapshot.Index) error {
	return Copy(ctx, io.Discard, st, x)
}

func damaged(x *snapshot.Index, problem string) error {
	return fault.Corrupt("index file %s %s; no row is lost, and a running server builds it again", x.Path(), problem)
}
