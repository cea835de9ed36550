package bounds

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/notice"
	"github.com/rankbook/rankbook/internal/text"
)

// worthSaying is the share of computing time from which a gap in the evidence is reported.
const worthSaying = 0.05

// clockTick is the most by which a recorded duration falls short: older traces count whole microseconds.
const clockTick = time.Microsecond

func shareOf(part, whole time.Duration) float64 { return float64(part) / float64(max(whole, 1)) }

// lacking returns the computing of the ranks with kernels, and how much of it each cause keeps from being judged by shapes.
func (res *Result) lacking() (computing time.Duration, lacking [Causes]time.Duration) {
	for _, r := range res.Ranks {
		if !r.Timeline.SummaryOnly() {
			computing += r.Coverage.Total()
			for cause, d := range r.Lacking {
				lacking[cause] += d
			}
		}
	}
	return computing, lacking
}

func (res *Result) howToLink() string {
	if slices.ContainsFunc(res.times.Ranks, func(r *timeline.Rank) bool { return len(r.Calls) > 0 }) {
		return "if it was launched before recording began, call torch.cuda.synchronize() first"
	}
	return res.times.Ranks[0].Format.HowTo.Operators
}

// HowToCount says what would let most of the computing that has no efficiency have one. largest names the largest operator in it.
func (res *Result) HowToCount(largest string) string {
	_, lacking := res.lacking()
	howTo := res.times.Ranks[0].Format.HowTo
	cause := Cause(slices.Index(lacking[:], slices.Max(lacking[:])))
	n := slices.IndexFunc(res.Operators, func(o roofline.Operator) bool { return o.Name == largest })
	switch {
	case n >= 0 && res.Operators[n].Work.Known() && !res.Operators[n].Efficiency().Known:
		cause = NoPeak
	case lacking[cause] == 0:
		cause = Opaque
	}
	unnamed := slices.ContainsFunc(res.Operators, func(o roofline.Operator) bool { return !o.Device.Known() })
	const name = "Name the device with --device, or give a device file with its peaks"
	var remedy, how string
	switch cause {
	case NoPeak:
		if unnamed {
			return name + "."
		}
		return "Check the device (--device), or give a device file with its peak for the types in use."
	case InGraph:
		remedy, how = "Record the operators that the graphs replay", howTo.Graphs
	case NoOperator:
		remedy, how = "Record the operators that launch this work", res.howToLink()
	case NoShapes:
		remedy, how = "Record what the operators work on", howTo.Shapes
	default:
		remedy = "No estimator counts these operators from their shapes: add one with roofline.RegisterEstimator, or give --model-flops for the MFU alone"
	}
	if how != "" {
		remedy += ": " + how
	}
	if unnamed {
		remedy += ". " + name
	}
	return remedy + "."
}

// noteWeakEvidence says why bounds rest on less than shapes, and what would fix that.
func (res *Result) noteWeakEvidence() {
	c := res.Coverage()
	computing, lacking := res.lacking()
	format := res.times.Ranks[0].Format // a job's ranks are of one format
	then := func(remedy string) string {
		if remedy == "" {
			return ""
		}
		return "; " + remedy
	}
	guessedFrom, toLend := "kernel names", ""
	if slices.ContainsFunc(res.Operators, func(o roofline.Operator) bool { return o.Work.Note == byTokens }) {
		guessedFrom += " and the tokens in each step"
	}
	if format.Has(capture.Shapes) && format.HowTo.Graphs != "" && !res.lent {
		toLend = ", or name such a capture with --shapes-from"
	}
	shapes := "operator shapes"
	if format.Has(capture.Cores) {
		shapes = "shapes or pipe counters"
	}
	sayNoShapes, noShapes := res.Warnf, "%s of computing has no "+shapes+", so its bounds are guessed from kernel names "+
		"and its flops are unknown"+then(format.HowTo.Shapes)
	if format.Has(capture.Stated) {
		sayNoShapes, noShapes = res.Assumef, "The event table states no flops or bytes for %s of computing, so only names can suggest its bounds."
	}
	for _, gap := range []struct {
		time    time.Duration
		say     func(string, ...any)
		message string
	}{
		{lacking[InGraph], res.Warnf, "%s of computing was replayed by a CUDA or HIP graph, which records no operators or shapes, " +
			"so its flops are unknown and its bounds are guessed from " + guessedFrom + then(format.HowTo.Graphs) + toLend},
		{lacking[NoShapes], sayNoShapes, noShapes},
		{lacking[NoOperator], res.Warnf, "%s of computing has no operator in the capture, so its bounds are guessed from kernel names" + then(res.howToLink())},
		{lacking[Opaque], res.Assumef, "%s of computing is in operators whose work cannot be counted " +
			"from their shapes" + res.opaqueExample() + "; their kernels are judged one by one, by name."},
	} {
		if share := shareOf(gap.time, computing); share >= worthSaying {
			gap.say("%s", strings.Replace(gap.message, "%s", text.Percent(share), 1))
		}
	}
	if share := shareOf(c.Borrowed, c.Total()); share >= 0.001 {
		where := "elsewhere in the capture"
		if res.lent {
			where += " or in the one given for shapes"
		}
		res.Assumef("%s of computing has no operator of its own, and borrows the shapes of the same kernel sequence %s.", text.Percent(share), where)
	} else if res.lent && lacking[InGraph]+lacking[NoOperator]+lacking[NoShapes] > 0 {
		res.Warnf("no kernel sequence of the capture given with --shapes-from matches this one's; record it with shapes and without graphs, on the same device, layout and batch")
	}
}

func (res *Result) opaqueExample() string {
	for _, o := range res.Operators {
		if o.Work.Known() || o.Evidence > roofline.ByName {
			continue
		}
		if o.Within != "" {
			return ", such as " + text.Truncate(text.Clean(o.Within), 70)
		} else if o.Shapes != "" {
			return ", such as " + text.Short(o.Name, 60)
		}
	}
	return ""
}

// noteDoubtfulCounts warns of work that the device could not have done, and names assumed counts.
func (res *Result) noteDoubtfulCounts() {
	var failures, lacking []string
	for _, r := range res.Ranks {
		failures = append(failures, r.Failures...)
	}
	slices.Sort(failures)
	for _, failure := range slices.Compact(failures) {
		res.Warnf("%s, so its kernels are judged without shapes", failure)
		notice.Warn(res.Warnings[len(res.Warnings)-1]) // the estimator is the user's, so its cell must say so
	}
	var stated bool
	for _, o := range res.Operators {
		if o.Work.MatrixFlops == 0 {
			continue
		}
		stated = stated || o.Shapes == "" && o.Name == o.Kernel
		if _, ok := o.Device.MatrixPeak(o.Work.Type); !ok && o.Device.Known() {
			lacking = append(lacking, fmt.Sprintf("%s has no matrix peak for %s", o.Device.Name, o.Work.Type))
		}
	}
	slices.Sort(lacking)
	for _, lack := range slices.Compact(lacking) {
		res.Warnf("%s, which the capture uses, so those operators have no efficiency; check --device", lack)
	}
	res.noteAssumedFlops()
	if stated {
		res.Assumef("Flops stated in the event table count as 16-bit matrix flops, unless an event's name says otherwise. " +
			"Where it states no bytes, the bound is a guess.")
	}
	res.noteDoubts()
	res.noteDeclined()
}

// EvidenceNote says in a sentence what the bounds rest on.
func (res *Result) EvidenceNote() string {
	c := res.Coverage()
	var parts []string
	add := func(d time.Duration, what string) {
		if d > 0 {
			parts = append(parts, text.Percent(shareOf(d, c.Total()))+" "+what)
		}
	}
	if c.Borrowed > 0 {
		add(c.Shapes, "is judged from shapes ("+text.Percent(shareOf(c.Borrowed, c.Total()))+" borrowed)")
	} else {
		add(c.Shapes, "is judged from shapes")
	}
	add(c.Counters, "is judged from pipe counters")
	add(c.Name, "is guessed from names")
	add(c.None, "has no evidence")
	if len(parts) == 0 {
		return ""
	}
	return "Of computing time, " + strings.Join(parts, ", ") + "."
}

// SummaryNote names the ranks that figures about kernels leave out.
func SummaryNote(ranks []*Rank) string {
	var ids []int
	for _, r := range ranks {
		if r.Timeline.SummaryOnly() {
			ids = append(ids, r.Timeline.ID)
		}
	}
	if len(ids) == 0 {
		return ""
	}
	return "Leaves out " + text.Ranks(ids) + ", where no kernels were recorded."
}

// noteAssumedFlops names the assumptions on which a fair share of the matrix flops, and so HFU, rests.
func (res *Result) noteAssumedFlops() {
	var all float64
	byNote := map[string]float64{}
	for _, o := range res.Operators {
		flops := o.Work.MatrixFlops * float64(o.Calls)
		if all += flops; o.Work.Note != "" && flops > 0 {
			byNote[o.Work.Note] += flops
		}
	}
	for _, note := range slices.Sorted(maps.Keys(byNote)) {
		if share := byNote[note] / all; share >= worthSaying {
			res.Assumef("%s of the matrix flops rest on an assumption: %s.", text.Percent(share), note)
		}
	}
}
