package bounds

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/text"
)

// noteHiddenCollectives warns of a large kernel that nothing identifies and that
// ends together on all ranks, as only communication has reason to.
func (res *Result) noteHiddenCollectives() {
	if f := res.times.Ranks[0].Format; len(res.Ranks) < 2 || f.Has(capture.Stated) || f.Has(capture.MarkedCommunication) {
		return
	}
	computing := res.Coverage().Total()
	var names []string
	times := map[string]time.Duration{}
	for _, o := range res.Operators {
		if o.Evidence == roofline.NoEvidence && o.Ranks > 1 {
			if times[o.Kernel] == 0 {
				names = append(names, o.Kernel)
			}
			times[o.Kernel] += o.Computing
		}
	}
	for _, name := range names {
		share := shareOf(times[name], computing)
		if share < worthSaying {
			continue
		}
		switch together, waits := res.endsTogether(name); {
		case waits:
			res.Warnf("the unknown kernel %s (%s of computing) begins apart and ends together on all ranks that run it, as a collective does; if it communicates, that time is not computing: name it in a file for --comm-rules",
				text.Short(name, 60), text.Percent(share))
		case together: // ranks in lockstep would show this of any kernel
			res.Assumef("The unknown kernel %s (%s of computing) ends together on all ranks that run it, and is taken to compute. If it communicates, name it in a file for --comm-rules.",
				text.Short(name, 60), text.Percent(share))
		}
	}
}

// run is one launch of a kernel.
type run struct{ start, end time.Duration }

// endsTogether compares each rank that runs a kernel with the first that does.
// waits says that it ends together although some rank came to it late.
func (res *Result) endsTogether(name string) (together, waits bool) {
	var first []run
	for _, r := range res.Ranks {
		t := r.Timeline
		index := int32(slices.Index(t.Names, name))
		var runs []run
		for i, n := range t.Events.Name {
			if n == index && t.Windows[t.WindowOf(i)].Complete {
				runs = append(runs, run{t.Events.Start[i], t.Events.End(i)})
			}
		}
		if first == nil || runs == nil {
			first = append(first, runs...)
			continue
		}
		var late bool
		if together, late = inStep(first, runs); !together {
			return false, false
		}
		waits = waits || late
	}
	return together, waits
}

// inStep reports whether most runs end within 50 µs and 5% of their partners,
// and no further apart than they began: kernels that only compute drift apart.
// late says that some began further apart than that.
func inStep(a, b []run) (together, late bool) {
	if len(a) != len(b) {
		return false, false
	}
	gaps, longest := make([]time.Duration, len(a)), time.Duration(0)
	for i := range a {
		gaps[i], longest = b[i].end-a[i].end, max(longest, a[i].end-a[i].start, b[i].end-b[i].start)
	}
	var clocks time.Duration // how far apart they are, where that is more than the kernel could explain
	if median := slices.Sorted(slices.Values(gaps))[len(gaps)/2]; len(gaps) > 2 && median.Abs() > longest {
		clocks = median
	}
	near := 0
	for i, gap := range gaps {
		apart, began := (gap - clocks).Abs(), (b[i].start - a[i].start - clocks).Abs()
		if tolerance := 50*time.Microsecond + (a[i].end-a[i].start)/20; apart <= tolerance && apart <= began+5*clockTick {
			near, late = near+1, late || began > tolerance
		}
	}
	return 5*near >= 4*len(gaps), late
}
