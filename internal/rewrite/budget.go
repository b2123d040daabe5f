package rewrite

import (
	"cmp"
	"runtime"
	"sync/atomic"

	"flightd/internal/datafile"
	"flightd/layout"
)

const (
	// rowOverhead is what laying out a row takes beside its values: its id, codes and positions.
	rowOverhead = 64
	// arrayOverhead is what an array takes beside its buffers.
	arrayOverhead = 400
	// A worker's memory holds this many parts: the part, its ordered copy, and what
	// the collector has yet to free.
	partsPerWorker = 3
	// maxPartBytes keeps any column of a part within 32-bit offsets.
	maxPartBytes = 512 << 20
	// cachedPartBytes is a part whose columns, one at a time, stay in a core's cache.
	cachedPartBytes = 16 << 20
	// fairWorkerBytes is the memory under which fewer workers do better.
	fairWorkerBytes = 2 * datafile.GroupBytes
)

// A budget divides a job's memory.
type budget struct {
	workers int
	// partBytes is the most that a worker lays out at once, and batchBytes the most that it reads
	// before it passes the rows on.
	partBytes, batchBytes int64
	// spare is what is left for holding rows that would otherwise be spilled.
	spare atomic.Int64
}

// MemoryWanted returns the memory with which a bin runs on every core and spills nothing.
func MemoryWanted(bin layout.Bin) int64 {
	wanted := int64(runtime.GOMAXPROCS(0)) * workerBytes(bin)
	if bin.Cluster != nil {
		wanted += (bin.PlainBytes + 8*bin.Rows()) * 3 / 2
	}
	return min(wanted, 1<<20+2*partsPerWorker*weight(bin.Rows(), bin.PlainBytes))
}

// workerBytes returns the memory that one worker can use well: enough for a whole new file.
func workerBytes(bin layout.Bin) int64 {
	part := float64(cachedPartBytes)
	if bin.Cluster != nil {
		part = max(part, 2*float64(weight(bin.Rows(), bin.PlainBytes))*min(1, float64(bin.TargetBytes)/float64(bin.Bytes()+1)))
	}
	return partsPerWorker * int64(min(part, maxPartBytes))
}

// weight returns the memory that laying out some rows starts from.
func weight(rows, bytes int64) int64 { return bytes + rows*rowOverhead }

func newBudget(env Env, bin layout.Bin, columns int) *budget {
	memory := cmp.Or(env.MemoryBytes, MemoryWanted(bin))
	workers := int(max(1, min(int64(cmp.Or(env.Workers, runtime.GOMAXPROCS(0))), memory/fairWorkerBytes)))
	each := min(memory/int64(workers), workerBytes(bin))
	b := &budget{workers: workers, partBytes: max(each/partsPerWorker, int64(columns+1)*8*arrayOverhead)}
	b.batchBytes = min(b.partBytes/2, cachedPartBytes)
	b.spare.Store((memory - int64(workers)*each) * 3 / 4)
	return b
}

// hold reports whether rows of this size may stay in memory, and if so takes the room.
func (b *budget) hold(bytes int64) bool {
	if b.spare.Add(-bytes) >= 0 {
		return true
	}
	b.spare.Add(bytes)
	return false
}
