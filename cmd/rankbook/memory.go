package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/internal/allowance"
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

// reporting is set by a command that writes reports. Writing makes far more garbage than analysing does,
// and sets the peak, so holding the heap tight before it would gain nothing.
var reporting atomic.Bool

// growthPercent lets the heap grow between collections: a small one by 6 MiB or 30%, one past
// 64 MiB by another 64 or 30%, and one of gigabytes by 400 MiB or, if that is more, by 15%.
func growthPercent(live uint64) int {
	const smallestHeap = 4 << 20 // the runtime scales its own floor by the percentage too
	live = max(live, smallestHeap)
	least := max(6<<20, min(2*(max(live, 32<<20)-32<<20), 64<<20))
	if reporting.Load() {
		least = min(max(live, 64<<20), 256<<20)
	}
	return int(max(100*least/live, min(30, 100*(400<<20)/live), 15))
}

// limitMemory holds the whole run to --memory, if it was given: the collector
// keeps below it, and a job that cannot fit is refused as soon as that is clear.
func limitMemory(cmd *cobra.Command, limit int64) {
	if limit > 0 {
		debug.SetMemoryLimit(limit - limit/16) // the runtime does not count all that it takes
		reports := cmd.Name() == "report" || cmd.Name() == "compare" && cmd.Flags().Changed("output")
		cmd.SetContext(allowance.With(cmd.Context(), allowance.Allowance{Limit: limit, Reports: reports}))
	}
}
