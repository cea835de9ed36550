package load

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/internal/allowance"
	"github.com/rankbook/rankbook/internal/spill"
	"github.com/rankbook/rankbook/internal/text"
)

// costs are the bytes of memory that a run holds at its peak for each thing. They are measured
// as anonymous memory, and rounded up to leave the garbage collector some room.
var costs = struct {
	program, reports, rank, worldRank int64
	// event and span are on the heap, and mappedEvent is what stays there of an event whose columns are in a file.
	event, mappedEvent, span int64
	// shape is for an operator's distinct arguments on each rank, and listedShape for their rows in the reports.
	shape, listedShape int64
}{
	program: 16 << 20, reports: 48 << 20, rank: 192 << 10, worldRank: 320,
	event: 130, mappedEvent: 24, span: 40, shape: 1200, listedShape: 4500,
}

// A forecast tells, from the ranks read so far, whether the whole job will fit its allowance.
// Files of one job hold events in proportion to their size, so the first usually settles it.
type forecast struct {
	allowance.Allowance
	mapped       bool
	before       int64 // in use already, as by the other run of a comparison
	units, bytes int64 // to be read
	largest      int64 // the working memory of one unit
	jobs         int64 // the most units that are read at once

	mu                   sync.Mutex
	readUnits, readBytes int64
	ranks, events, spans int64
	shapes, mostShapes   int64
	world                int64
}

func (o Options) newForecast(ctx context.Context, units []*unit) *forecast {
	f := &forecast{Allowance: allowance.Of(ctx), units: int64(len(units))}
	if f.Limit == 0 {
		return f
	}
	var heap runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&heap)
	f.before = int64(heap.HeapAlloc)
	for _, u := range units {
		f.bytes, f.largest = f.bytes+u.size(), max(f.largest, u.workingMemory())
	}
	f.mapped, f.jobs = spill.Possible(ctx), min(f.units, int64(cmp.Or(o.Jobs, runtime.GOMAXPROCS(0))))
	return f
}

// reading is the working memory of all the units that are read at once under a limit.
func (f *forecast) reading(limit int64) int64 { return max(f.largest, min(f.jobs*f.largest, limit/4)) }

// fitsOneAtATime is the check for digests, which let go of each unit before the next.
func fitsOneAtATime(ctx context.Context, units []*unit) error {
	limit, need := allowance.Of(ctx).Limit, int64(0)
	for _, u := range units {
		need = max(need, costs.program+u.workingMemory())
	}
	if limit == 0 || need <= limit {
		return nil
	}
	return fmt.Errorf("the largest trace needs about %s of memory, and --memory allows %s; allow more, or record fewer steps",
		roundedUp(need), text.Bytes(float64(limit)))
}

// roundedUp words a need so that the figure, given to --memory, is enough: text.Bytes keeps three digits.
func roundedUp(need int64) string { return text.Bytes(1.005 * float64(need)) }

// add counts a unit that has been read, and returns an error once it is clear that the job cannot fit.
func (f *forecast) add(u *unit, ranks []*capture.Rank) error {
	if f.Limit == 0 {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.readUnits, f.readBytes = f.readUnits+1, f.readBytes+u.size()
	for _, r := range ranks {
		f.ranks, f.events, f.spans = f.ranks+1, f.events+int64(r.Events.Len()), f.spans+int64(len(r.HostSide.Spans))
		f.shapes, f.mostShapes, f.world = f.shapes+int64(len(r.Ops)), max(f.mostShapes, int64(len(r.Ops))), max(f.world, int64(r.World))
	}
	return f.check()
}

func (f *forecast) check() error {
	need := f.need(f.mapped, f.Limit)
	if f.Limit == 0 || need <= f.Limit {
		return nil
	}
	// A higher limit reads more at once, so name one that meets its own need.
	for f.need(f.mapped, need) > need {
		need = f.need(f.mapped, need)
	}
	// The forecast moves a little with each rank read, so advise a tenth more.
	about, remedy := "about", "allow "+text.Bytes(1.1*float64(need))
	if f.readUnits == 0 {
		about, remedy = "at least", "allow more"
	}
	if f.units > 1 {
		remedy += ", or choose some ranks with --ranks"
	}
	if !f.mapped && runtime.GOOS == "linux" && f.need(true, f.Limit) <= f.Limit {
		remedy += ", or set TMPDIR to a local disk with room, which then holds most of it"
	}
	return fmt.Errorf("this job needs %s %s of memory, and --memory allows %s; %s, or record fewer steps",
		about, roundedUp(need), text.Bytes(float64(f.Limit)), remedy)
}

func (f *forecast) need(mapped bool, limit int64) int64 {
	// Files that are far smaller than the rest say nothing of them.
	scale := 1.0
	if f.readBytes > 0 && 2*f.readBytes*f.units >= f.bytes*f.readUnits {
		scale = float64(f.bytes) / float64(f.readBytes)
	}
	all := func(n int64) int64 { return int64(scale * float64(n)) }
	columns := all(f.events*(costs.event-costs.mappedEvent) + f.spans*costs.span)
	if mapped {
		columns = min(columns, spill.OnHeap)
	}
	held := columns + all(f.events*costs.mappedEvent+f.shapes*costs.shape) + max(f.units, f.ranks)*costs.rank + f.world*costs.worldRank
	passing := f.reading(limit)
	if f.Reports {
		passing = max(passing, costs.reports+f.mostShapes*costs.listedShape)
	}
	return costs.program + f.before + held + passing
}
