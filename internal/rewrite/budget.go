package rewrite

import (
	"cmp"
	"runtime"
	"sync/atomic"

	"flightd/internal/datafile"
	"flightd/layout"
)

const (
	// idBytes is the size of a row's id.
	idBytes = 8
	// rowOverhead is what laying out a row takes beside its values: its id, codes and positions.
	rowOverhead = 64
	// arrayOverhead is what an array takes beside its buffers.
	arrayOverhead = 400
	// A worker's memory holds a part three times: encoded, decoded, and reordered.
	partsPerWorker = 3
	// While it splits rows into parts, it holds a batch three times, and that may be twice as large as planned.
	batchesPerWorker = 6
	// maxPartBytes keeps any column of a part within 32-bit offsets.
	maxPartBytes = 512 << 20
	// cachedPartBytes is the size of a part whose columns, one at a time, stay in a core's cache.
	cachedPartBytes = 16 << 20
	// A small bin is still cut into leastParts, of at least leastPartBytes, so that it runs on every
	// core and reuses memory instead of allocating more.
	leastParts     = 8
	leastPartBytes = 1 << 20
	// minWorkerBytes is the least memory for each worker. With less, it is faster to use fewer.
	minWorkerBytes = 2 * datafile.GroupBytes
)

// A budget divides a rewriter's memory.
type budget struct {
	memory  int64
	workers int
	// partBytes is the most that a worker lays out at once, and bestPartBytes the most where it
	// has a choice. batchBytes is the most that it reads before it passes the rows on.
	partBytes, bestPartBytes, batchBytes int64
	// bufferBytes is the memory that is left for buffering parts; rows beyond it are spilled. Until the
	// first split is done it includes lentBytes, which the workers need only for laying parts out.
	bufferBytes, lentBytes atomic.Int64
}

// MemoryWanted returns the memory with which a bin runs on every core and spills nothing.
func MemoryWanted(bin layout.Bin) int64 {
	wanted := workingBytes(bin, runtime.GOMAXPROCS(0))
	if bin.Cluster != nil {
		wanted += (bin.PlainBytes + idBytes*bin.Rows()) * 3 / 2
	}
	return wanted
}

// workingBytes returns the memory that some workers can use well: for each, a whole new file.
func workingBytes(bin layout.Bin, workers int) int64 {
	part, all := float64(cachedPartBytes), weight(bin.Rows(), bin.PlainBytes)
	if bin.Cluster != nil {
		part = max(part, 2*float64(all)*min(1, float64(bin.TargetBytes)/float64(bin.Bytes()+1)))
	}
	return min(partsPerWorker*int64(workers)*int64(min(part, maxPartBytes)), 1<<20+2*partsPerWorker*all)
}

// weight returns the decoded size of some rows, plus what laying them out takes for each row.
func weight(rows, bytes int64) int64 { return bytes + rows*rowOverhead }

func newBudget(env Env, bin layout.Bin, columns int) *budget {
	memory := cmp.Or(env.MemoryBytes, MemoryWanted(bin))
	workers := int(max(1, min(int64(cmp.Or(env.Workers, runtime.GOMAXPROCS(0))), memory/minWorkerBytes)))
	each := min(memory, workingBytes(bin, workers)) / int64(workers)
	b := &budget{memory: memory, workers: workers, partBytes: max(each/partsPerWorker, int64(columns+1)*8*arrayOverhead)}
	b.bestPartBytes = min(b.partBytes, cachedPartBytes, max(weight(bin.Rows(), bin.PlainBytes)/leastParts, leastPartBytes))
	b.batchBytes = min(b.partBytes/2, b.bestPartBytes)
	b.lentBytes.Store(int64(workers) * max(0, each-batchesPerWorker*b.batchBytes) * 3 / 4)
	b.bufferBytes.Store((memory-int64(workers)*each)*3/4 + b.lentBytes.Load())
	return b
}
