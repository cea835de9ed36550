package idle

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/timeline"
)

// Report divides a rank's free time, over the whole capture, into a few parts that add up to it.
type Report struct {
	Input, Host, OtherStream, BetweenKernels, OtherRank, Missing, Unexplained time.Duration
	Queue
}

// Explain reports on a rank's whole capture.
func Explain(j *Judge) Report {
	report := Report{Queue: measureQueue(j), OtherStream: j.gaps().acrossStreams, BetweenKernels: -j.gaps().acrossStreams}
	for _, d := range j.gaps().brief {
		report.BetweenKernels += d
	}
	if j.rank.SummaryOnly() {
		report.Unexplained = j.rank.Split.Free
	}
	for g := range j.NotBrief() {
		j.Divide(g, func(cause Cause, start, end time.Duration) {
			part := &report.Unexplained
			switch {
			case cause == Input:
				part = &report.Input
			case cause <= HostCollective && j.Launches:
				part = &report.Host
			case cause == OtherRank, cause == OtherStage:
				part = &report.OtherRank
			case cause == Missing:
				part = &report.Missing
			case cause != BetweenKernels:
			case j.changesStream(g):
				part = &report.OtherStream
			default:
				part = &report.BetweenKernels
			}
			*part += end - start
		})
	}
	return report
}

// Describe returns the cause of most of a gap, and the deepest stack of spans in which the host spent most of it.
func Describe(j *Judge, g timeline.Gap) (Cause, []Frame) {
	var times Times
	j.Divide(g, func(cause Cause, start, end time.Duration) { times[cause] += end - start })
	tree, bySpan := NewTree(1), map[int32]time.Duration{}
	j.Spans(g, g.Start, g.End, func(span int32, d time.Duration) { bySpan[span] += d })
	tree.addSpans(0, j, 1, maps.All(bySpan))
	var stack []Frame
	for n := &tree.root; len(n.children) > 0; stack = append(stack, n.Frame) {
		if n = n.sorted()[0]; 2*n.total < g.End-g.Start {
			break
		}
	}
	return Cause(slices.Index(times[:], slices.Max(times[:]))), stack
}

// Synchronization is the blocking calls of one name from one caller, in a usual step of the mean rank.
type Synchronization struct {
	Call, Caller  string
	Calls         float64
	Blocked, Idle time.Duration
}

// Synchronizations lists some ranks' blocking calls, the costliest first. ranks
// runs parallel to judges, and says which steps are usual.
func Synchronizations(judges []*Judge, ranks []*timeline.Rank) []Synchronization {
	type sum struct{ calls, blocked, idle float64 }
	sums, counted := map[[2]string]*sum{}, 0.0
	for n, j := range judges {
		r := ranks[n]
		if r.SummaryOnly() || r.UsualSteps() == 0 {
			continue
		}
		counted++
		weight := 1 / float64(r.UsualSteps())
		of := func(span int32) *sum {
			var names []string
			for _, f := range j.Stack(span) {
				names = append(names, f.Name)
			}
			key := [2]string{r.HostSide.Name(int(span)), strings.Join(names[:max(len(names)-1, 0)], " > ")}
			if sums[key] == nil {
				sums[key] = new(sum)
			}
			return sums[key]
		}
		for _, span := range j.syncs {
			s := r.HostSide.Spans[span]
			// A call ends with the work that it waits for, and belongs to that step.
			end := s.End + j.Offset - thresholds.kernelGap
			if w := sort.Search(len(r.Windows), func(w int) bool { return r.Windows[w].End >= end }); w < len(r.Windows) && r.Windows[w].Usual && r.Windows[w].Start <= end {
				total := of(span)
				total.calls, total.blocked = total.calls+weight, total.blocked+weight*float64(s.End-s.Start)
			}
		}
		for g := range j.NotBrief() {
			j.Divide(g, func(cause Cause, start, end time.Duration) {
				if cause == Sync && r.Windows[g.Window].Usual {
					of(int32(j.SyncBefore(g))).idle += weight * float64(end-start)
				}
			})
		}
	}
	var list []Synchronization
	for key, s := range sums {
		list = append(list, Synchronization{key[0], key[1], s.calls / counted, time.Duration(s.blocked / counted), time.Duration(s.idle / counted)})
	}
	slices.SortFunc(list, func(a, b Synchronization) int {
		return cmp.Or(cmp.Compare(b.Idle, a.Idle), cmp.Compare(b.Blocked, a.Blocked), cmp.Compare(a.Caller, b.Caller), cmp.Compare(a.Call, b.Call))
	})
	return list
}
