// Package spill keeps a large job's columns in a temporary file that is mapped
// into memory. They are ordinary slices, but the system can drop their pages
// when memory is short, and the garbage collector leaves no headroom for them.
//
// Nothing tells when the last slice is gone, so the file lasts as long as the
// process. A command may therefore ask for it, and a library never does. Without
// [With], or where no file can be had, everything stays on the heap.
package spill

import (
	"context"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"
	"unsafe"
)

const (
	// OnHeap is how much is held before a file is worth making.
	OnHeap = 32 << 20
	// smallest is a page: the many slices below it add up to little.
	smallest = 4 << 10
)

type store struct {
	mu   sync.Mutex
	room int // left on the heap
	file file
}

type storeKey struct{}

// With returns a context under which columns go to a file in dir, once there are many.
func With(ctx context.Context, dir string) context.Context {
	return context.WithValue(ctx, storeKey{}, &store{room: OnHeap, file: file{dir: dir}})
}

// Possible reports whether columns can go to a file under ctx.
func Possible(ctx context.Context) bool {
	s, _ := ctx.Value(storeKey{}).(*store)
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.file.add(1, nil) != nil
}

// Settle returns to the system the heap that reading has left behind, if columns
// went to the file. Else their pages would come on top of it when they are next used.
func Settle(ctx context.Context) {
	s, _ := ctx.Value(storeKey{}).(*store)
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.room < 0 {
		debug.FreeOSMemory()
	}
}

// Make is make([]T, n), for a slice that is kept as long as its job.
func Make[T any](ctx context.Context, n int) []T {
	if mapped := place[T](ctx, n, nil); mapped != nil {
		return mapped
	}
	return make([]T, n)
}

// Move replaces a list that is kept as long as its job by a copy in the file, if there is one.
func Move[T any](ctx context.Context, list *[]T) {
	if mapped := place(ctx, len(*list), *list); mapped != nil {
		*list = mapped
	}
}

// place returns n values in the file, which are zero or else content, or nil.
func place[T any](ctx context.Context, n int, content []T) []T {
	s, _ := ctx.Value(storeKey{}).(*store)
	t := reflect.TypeFor[T]()
	if s == nil || n*int(t.Size()) < smallest || !plain(t) {
		return nil
	}
	size := n * int(t.Size())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.room -= size; s.room >= 0 {
		return nil
	}
	data := s.file.add(size, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(content))), len(content)*int(t.Size())))
	if data == nil {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), n)
}

// plain reports whether a type holds no pointers, which the collector would not see in the file.
func plain(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		return !slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return !plain(f.Type) })
	}
	return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128
}
