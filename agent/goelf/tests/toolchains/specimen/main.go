// A program with each shape of function and type that the reader meets in a kubelet. Run, it waits for its input
// to end. It imports next to nothing, so that each build compiles little more than the runtime.
package main

import (
	"syscall"
	"unsafe"
)

type Time struct {
	wall uint64
	ext  int64
	zone *string
}

type Status struct {
	Ready    bool
	Name     string
	Restarts int32
	Signal   uint16
	Started  Time
	Children []*Status
	Labels   map[string]string
	Failure  error
}

// Any index but 0 fails to compile, so the compiler vouches for these numbers. The test reads them from here.
var (
	exactly [1]struct{}

	_ = exactly[unsafe.Offsetof(Status{}.Ready)-0]
	_ = exactly[unsafe.Offsetof(Status{}.Name)-8]
	_ = exactly[unsafe.Offsetof(Status{}.Restarts)-24]
	_ = exactly[unsafe.Offsetof(Status{}.Signal)-28]
	_ = exactly[unsafe.Offsetof(Status{}.Started)-32]
	_ = exactly[unsafe.Offsetof(Status{}.Children)-56]
	_ = exactly[unsafe.Offsetof(Status{}.Labels)-80]
	_ = exactly[unsafe.Offsetof(Status{}.Failure)-88]
	_ = exactly[unsafe.Sizeof(Status{})-104]
)

type Cache interface {
	Set(uid string, status *Status, failure error, at Time) bool
}

type cache struct {
	entries map[string]*Status
	busy    bool
}

var (
	version = "unset"
	kept    []any
)

//go:noinline
func (c *cache) Set(uid string, status *Status, failure error, at Time) bool {
	c.busy = true
	defer func() { c.busy = false }()
	if old := c.entries[uid]; old != nil && old.Started.ext > at.ext {
		return false
	}
	status.Failure, status.Started = failure, at
	c.entries[uid] = status
	return true
}

// On amd64 the constant is made of the byte that encodes RET.
//
//go:noinline
func leaf(n uint64) uint64 {
	if n > 7 {
		return n ^ 0xc3c3c3c3c3c3c3c3
	}
	return n * 3
}

//go:noinline
func jumpTable(n uint64) uint64 {
	switch n {
	case 0:
		return leaf(11)
	case 1:
		return 23
	case 2:
		return leaf(n + 5)
	case 3:
		return 47
	case 4:
		return 53
	case 5:
		return 61
	case 6:
		return 79
	case 7:
		return 83
	}
	return 0
}

// The stack check has one form for small frames, one for large and one for huge.
//
//go:noinline
func largeFrame(n uint64) uint64 {
	var words [100]uint64
	words[n%100] = leaf(n)
	return words[leaf(n)%100]
}

//go:noinline
func hugeFrame(n uint64) uint64 {
	var words [10000]uint64
	words[n%10000] = leaf(n)
	return words[leaf(n)%10000]
}

type manager struct{ updates chan int }

// Like the status manager's, its loop is known by the name that the compiler gives it.
//
//go:noinline
func (m *manager) Start() {
	go func() {
		for range m.updates {
		}
	}()
}

//go:noinline
func worker(uid string, updates chan int) {
	go hook(updates)
	for range updates {
		println(uid)
	}
}

//go:noinline
func hook(done chan int) {
	<-done
}

func main() {
	never := make(chan int)
	(&manager{never}).Start()
	go worker("a-pod-uid", never)

	var store Cache = &cache{entries: map[string]*Status{}}
	kept = append(kept, &store, &Status{})
	n := uint64(len(kept))
	println((*kept[0].(*Cache)).Set(version, kept[1].(*Status), nil, Time{}), jumpTable(n), largeFrame(n), hugeFrame(n))
	syscall.Read(0, make([]byte, 1))
}
