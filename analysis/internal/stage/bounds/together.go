package bounds

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/text"
)

// noteHiddenCollectives warns of a large kernel that nothing identifies and that
// ends together on all ranks, as only communication has reason to.
func (res *Result) noteHiddenCollectives() {
	if len(res.Ranks) < 2 {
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
		if share := shareOf(times[name], computing); share >= worthSaying && res.endsTogether(name) {
			res.Warnf("the unknown kernel %s (%s of computing) ends together on all ranks that run it, as a collective does; if it communicates, that time is not computing: name it in a file for --comm-rules",
				text.Short(name, 60), text.Percent(share))
		}
	}
}

// run is one launch of a kernel.
type run struct{ start, end time.Duration }

// endsTogether compares each rank that runs a kernel with the first that does.
func (res *Result) endsTogether(name string) bool {
	var first []run
	compared := false
	for _, r := range res.Ranks {
		t := r.Timeline
		index := int32(slices.Index(t.Names, name))
		var runs []run
		for i, n := range t.Events.Name {
			if n == index && t.Windows[t.WindowOf(i)].Complete {
				runs = append(runs, run{t.Events.Start[i], t.Events.End(i)})
			}
		}
		switch {
		case runs == nil:
		case first == nil:
			first = runs
		case !inStep(first, runs):
			return false
		default:
			compared = true
		}
	}
	return compared
}

// inStep reports whether most runs end within 50 µs and 5% of their partners,
// and no further apart than they began: kernels that only compute drift apart.
func inStep(a, b []run) bool {
	if len(a) != len(b) {
		return false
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
		if apart <= 50*time.Microsecond+(a[i].end-a[i].start)/20 && apart <= began+5*clockTick {
			near++
		}
	}
	return 5*near >= 4*len(gaps)
}
