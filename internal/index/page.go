// Package index writes and reads index files. docs/indexes.md describes them.
//
// An index file is a hash table on disk, from the values of one column to the row groups that hold them. A value's hash
// gives its page, so a look-up takes one read and needs nothing in memory, however many data files the index covers.
package index

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/bits-and-blooms/bitset"
	"github.com/cespare/xxhash/v2"

	"flightd/internal/snapshot"
	"flightd/internal/value"
)

// An entry says that a row group holds a value. From the top, it has 24 bits of the value's hash that choose its
// bucket, 24 more as a fingerprint, and the low 16 bits of the row group's number. A page stores the last two.
type entry uint64

const (
	groupBits       = 16
	fingerprintBits = 24
	bucketBits      = 24
	entryBytes      = (fingerprintBits + groupBits) / 8
)

// hash returns the entry of a value, which may be null, in row group 0. scratch is for its key.
func hash(v value.Value, scratch *[]byte) entry {
	*scratch = v.AppendKey((*scratch)[:0])
	return entry(xxhash.Sum64(*scratch) >> groupBits << groupBits)
}

func (e entry) bucket(buckets int) int {
	return int(uint64(e) >> (64 - bucketBits) * uint64(buckets) >> bucketBits)
}

func (e entry) fingerprint() uint32 { return uint32(e>>groupBits) & (1<<fingerprintBits - 1) }

// FormOf returns the form of the keys of a type. An index serves only a column whose type has the index's form.
func FormOf(t arrow.DataType) snapshot.KeyForm {
	kind := value.KindOf(t)
	return snapshot.KeyForm{Float: kind == value.KindFloat, Text: kind == value.KindString || kind == value.KindBinary, Scale: value.UnitOf(t).Scale}
}

// A page is a header and then slots for entries. Entries are in order of bucket, and those of bucket n start on page n
// or later: what a page has no room for goes to the next.
type page []byte

// The header is the page's checksum, the bucket of the first entry on a later page, and the number of entries.
const (
	nextAt      = 4
	countAt     = 8
	headerBytes = 10
	noBucket    = math.MaxInt32
)

const (
	// bucketEntries is the most entries that a bucket has on average. A page then takes about 4 KiB.
	bucketEntries = 728
	// A page has 1/spareShare more slots than that. It is over three standard deviations, so one in 2,000 overflows.
	spareShare = 8
)

func pageBytes(x *snapshot.Index) int { return headerBytes + x.Slots*entryBytes }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum starts from the file's salt and the page's number, so that a page of another file or from another offset fails it.
func (p page) checksum(x *snapshot.Index, number int) uint32 {
	return crc32.Update(x.Salt+uint32(number), castagnoli, p[nextAt:])
}

func (p page) seal(x *snapshot.Index, number, count, next int) {
	binary.LittleEndian.PutUint32(p[nextAt:], uint32(next))
	binary.LittleEndian.PutUint16(p[countAt:], uint16(count))
	binary.LittleEndian.PutUint32(p, p.checksum(x, number))
}

func (p page) intact(x *snapshot.Index, number int) bool {
	return binary.LittleEndian.Uint32(p) == p.checksum(x, number)
}

// bounded reports whether a look-up stays within the page's slots, and ends at the last page of the file.
func (p page) bounded(x *snapshot.Index, number int) bool {
	last := int64(number+1)*int64(len(p)) >= x.Bytes
	return p.count() <= x.Slots && (!last || p.nextBucket() >= x.Buckets)
}

func (p page) count() int { return int(binary.LittleEndian.Uint16(p[countAt:])) }

func (p page) nextBucket() int { return int(binary.LittleEndian.Uint32(p[nextAt:])) }

func (p page) put(slot int, e entry) {
	at := p[headerBytes+slot*entryBytes:][:entryBytes]
	binary.LittleEndian.PutUint32(at, uint32(e))
	at[4] = byte(e >> 32)
}

// find adds to groups each one whose number ends as that of an entry with e's fingerprint does.
func (p page) find(e entry, groups *bitset.BitSet) {
	slots := p[headerBytes:][:p.count()*entryBytes]
	for want := e.fingerprint(); len(slots) >= entryBytes; slots = slots[entryBytes:] {
		if binary.LittleEndian.Uint32(slots[1:])>>8 == want {
			for number := uint(binary.LittleEndian.Uint16(slots)); number < groups.Len(); number += 1 << groupBits {
				groups.Set(number)
			}
		}
	}
}
