// usage: stacks CPU_SECONDS PROFILE|- PART...
// Runs the parts in turn, each for about as long. With a PROFILE, Go's own profiler writes it.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"syscall"
	"time"
)

var (
	sink  int
	kept  [][]byte
	parts = map[string]func(){
		"leaf": inLeaf, "method": inMethod, "system": onSystemStack, "clock": inClock,
		"deep": inDeep, "heap": inHeap, "calls": inSystemCalls, "park": inPark,
	}
)

// It has no frame, so a chain of frame pointers leaves its caller out.
//
//go:noinline
func leaf() {
	for i := 0; i < 300000; i++ {
		sink += i
	}
}

//go:noinline
func inLeaf() { leaf(); sink++ }

type counter struct{ n int }

//go:noinline
func (c *counter) count() {
	for i := 0; i < 300000; i++ {
		c.n += i
	}
}

var counted interface{ count() } = &counter{}

//go:noinline
func inMethod() { counted.count(); sink++ }

//go:noinline
func onSystemStack() {
	callers := make([]uintptr, 32)
	for i := 0; i < 1000; i++ {
		runtime.Callers(0, callers)
	}
}

//go:noinline
func inClock() {
	for i := 0; i < 5000; i++ {
		sink += time.Now().Nanosecond()
	}
}

//go:noinline
func descend(depth int) {
	if depth == 0 {
		leaf()
	} else {
		descend(depth - 1)
	}
	sink++
}

//go:noinline
func inDeep() { descend(40); sink++ }

//go:noinline
func inHeap() {
	kept = kept[:0]
	for i := 0; i < 2000; i++ {
		kept = append(kept, make([]byte, 200))
	}
}

//go:noinline
func inSystemCalls() {
	var usage syscall.Rusage
	for i := 0; i < 500; i++ {
		syscall.Getrusage(0, &usage)
	}
}

//go:noinline
func inPark() { leaf(); time.Sleep(20 * time.Millisecond); sink++ }

func secondsUsed() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(0, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

//go:noinline
func work(seconds float64, names []string) {
	for secondsUsed() < seconds {
		for _, name := range names {
			for turn := time.Now(); time.Since(turn) < 30*time.Millisecond; {
				parts[name]()
			}
		}
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	if os.Args[2] != "-" {
		file, _ := os.Create(os.Args[2])
		pprof.StartCPUProfile(file)
		defer pprof.StopCPUProfile()
	}
	work(seconds, os.Args[3:])
}
