package aggregate

import (
	"math/bits"
	"reflect"
	"sync"
	"unsafe"
)

// A table's slices double as it grows, and are all dropped when its query ends. Fresh memory for them would cost more
// in page faults than the grouping does, so those of a middling size are used again.
const (
	leastReusedBytes = 16 << 10
	mostReusedBytes  = 16 << 20
)

// idleSlices holds a *sync.Pool of zeroed slices for each sliceClass.
var idleSlices sync.Map

type sliceClass struct {
	element  reflect.Type
	capacity int
}

// poolFor returns nil for a capacity that is not reused.
func poolFor[T any](capacity int) *sync.Pool {
	class := sliceClass{reflect.TypeFor[T](), capacity}
	if bytes := capacity * int(class.element.Size()); bytes < leastReusedBytes || bytes > mostReusedBytes {
		return nil
	}
	pool, _ := idleSlices.LoadOrStore(class, new(sync.Pool))
	return pool.(*sync.Pool)
}

// allocate returns n zeros. The capacity is a power of two, so all the slices of a table double at the same time,
// which table.sizeAfter can foresee.
func allocate[T any](n int) []T {
	if pool := poolFor[T](capacityFor(n)); pool != nil {
		if idle, found := pool.Get().(*[]T); found {
			return (*idle)[:n]
		}
	}
	return make([]T, n, capacityFor(n))
}

// free takes back a result of allocate, which nothing may refer to any more.
func free[T any](s []T) {
	if pool := poolFor[T](cap(s)); pool != nil {
		clear(s[:cap(s)])
		pool.Put(new(s))
	}
}

// extend lengthens a slice to n elements with zeros. Like append it may move them, and it then frees s.
func extend[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	longer := allocate[T](n)
	copy(longer, s)
	free(s)
	return longer
}

func capacityFor(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

func sizeOf[T any](s []T) int {
	var element T
	return cap(s) * int(unsafe.Sizeof(element))
}
