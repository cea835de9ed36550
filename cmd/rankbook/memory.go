package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector fits the garbage collector to this program, unless GOGC is set.
// By default the heap grows to twice what is live, which for a large job is
// gigabytes, and a small one is collected many times over for nothing. Most of
// what is live here is columns of numbers, which cost nothing to mark, so
// collecting more often is cheap.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var pace func(struct{})
	pace = func(struct{}) {
		metrics.Read(live)
		debug.SetGCPercent(growthPercent(live[0].Value.Uint64()))
		runtime.AddCleanup(new([64]byte), pace, struct{}{}) // runs after the next collection
	}
	pace(struct{}{})
}

// growthPercent lets the heap grow between collections by 30%: a small heap by
// 6 MiB, and one of gigabytes by 400 MiB or, if that is more, by 15%.
func growthPercent(live uint64) int {
	const smallestHeap = 4 << 20 // the runtime scales its own floor by the percentage too
	live = max(live, smallestHeap)
	return int(max(100*(6<<20)/live, min(30, 100*(400<<20)/live), 15))
}
