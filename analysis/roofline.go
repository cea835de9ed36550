package analysis

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
)

type rooflineState struct {
	detect  sync.Once
	devices devices

	ranks     []*bounds.Rank      // parallel to Job.ranks
	operators []roofline.Operator // of the whole job
}

func analyseRoofline(ctx context.Context, j *Job) error {
	d := j.devices()
	if d.err != nil {
		return d.err
	}
	j.warnings, j.assumptions = append(j.warnings, d.warnings...), append(j.assumptions, d.assumptions...)
	var court bounds.Court
	ranks := make([]*bounds.Rank, len(j.ranks))
	err := parallel.Each(ctx, len(ranks), func(n int) error {
		ranks[n] = court.Judge(j.ranks[n], d.ofRank[n])
		return nil
	})
	if err != nil {
		return err
	}
	j.roofline.ranks, j.roofline.operators = ranks, bounds.Operators(ranks, j.stepTime.Median)
	j.noteWeakEvidence()
	j.noteDoubtfulCounts()
	return nil
}

// judged returns the verdicts on those of the given ranks that are present, or on all if none is given.
func (j *Job) judged(ranks []int) []*bounds.Rank {
	if len(ranks) == 0 {
		return j.roofline.ranks
	}
	var chosen []*bounds.Rank
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ranks))) {
		if n, ok := j.rankIndex(id); ok {
			chosen = append(chosen, j.roofline.ranks[n])
		}
	}
	return chosen
}

// Verdicts yields the same events as Events, each with the verdict on its
// operator. That is nil for communication and copies, and shared: do not change it.
func (j *Job) Verdicts(ranks ...int) iter.Seq2[trace.Event, *roofline.Verdict] {
	return func(yield func(trace.Event, *roofline.Verdict) bool) {
		for _, r := range j.judged(ranks) {
			for i := range r.Timeline.Events.Len() {
				if !yield(eventAt(r.Timeline, i), r.Of(i)) {
					return
				}
			}
		}
	}
}

// Breakdown returns the time of the given ranks, or of all, by bound, summed over ranks and the whole capture.
func (j *Job) Breakdown(ranks ...int) roofline.Breakdown {
	var sum roofline.Breakdown
	for _, r := range j.judged(ranks) {
		sum = sum.Add(r.Bounds)
	}
	return sum
}

// Coverage returns the same ranks' computing time by the evidence for its bound.
func (j *Job) Coverage(ranks ...int) roofline.Coverage {
	var sum roofline.Coverage
	for _, r := range j.judged(ranks) {
		sum = sum.Add(r.Coverage)
	}
	return sum
}

// StepBreakdown divides the job's step time by bound. It agrees with StepSplit
// exactly, and divides its computing time as all complete steps do.
func (j *Job) StepBreakdown() roofline.Breakdown {
	var sum roofline.Breakdown
	for _, r := range j.roofline.ranks {
		for w, window := range r.Windows {
			if r.Timeline.Windows[w].Complete {
				sum = sum.Add(window.Bounds)
			}
		}
	}
	s := j.StepSplit()
	sum.Communication, sum.Copy, sum.Free = s.Communication, s.Copy, s.Free
	return withComputing(sum, s.Computing)
}

// withComputing scales the parts of computing so that they add up to the given
// time. The largest takes up the rounding.
func withComputing(b roofline.Breakdown, computing time.Duration) roofline.Breakdown {
	whole, largest := float64(b.Computing()), &b.Unknown
	for _, part := range []*time.Duration{&b.Unknown, &b.Memory, &b.MMA, &b.GP} {
		if *part > 0 {
			*part = time.Duration(float64(*part) / whole * float64(computing))
		}
		if *part > *largest {
			largest = part
		}
	}
	*largest += computing - b.Computing()
	return b
}

var boundColumns = []table.Column{
	{Name: "mma", Title: "Matrix", Unit: table.Duration, Help: "Computing that the matrix units limit."},
	{Name: "gp", Title: "Vector", Unit: table.Duration, Help: "Computing that the vector units limit."},
	{Name: "memory", Unit: table.Duration, Help: "Computing that memory bandwidth limits."},
	{Name: "unknown", Unit: table.Duration, Help: "Computing with no evidence for any bound."},
	{Name: "communication", Unit: table.Duration, Help: "Exposed communication: it runs and nothing computes."},
	{Name: "copy", Unit: table.Duration, Help: "Time in which only memory copies run."},
	{Name: "free", Unit: table.Duration, Help: "Time in which nothing runs on the device."},
	{Name: "total", Unit: table.Duration, Help: "The sum of the seven parts."},
}

func boundCells(b roofline.Breakdown, before ...any) []any {
	return append(before, b.MMA, b.GP, b.Memory, b.Unknown, b.Communication, b.Copy, b.Free, b.Total())
}

// Bounds returns each rank's time over the whole capture by what limits it:
// the measured bound breakdown.
func (j *Job) Bounds() *table.Table {
	t := table.New("Bounds by rank", append([]table.Column{{Name: "rank", Unit: table.Index}}, boundColumns...)...)
	t.Note = j.evidenceNote()
	for _, r := range j.roofline.ranks {
		t.Add(boundCells(r.Bounds, r.Timeline.ID)...)
	}
	return t
}

// StepBounds returns the same breakdown as Bounds for each rank and step.
func (j *Job) StepBounds() *table.Table {
	t := table.New("Bounds by rank and step", byStep(boundColumns)...)
	for _, r := range j.roofline.ranks {
		for w, window := range r.Timeline.Windows {
			t.Add(boundCells(r.Windows[w].Bounds, r.Timeline.ID, window.Number, window.Complete)...)
		}
	}
	return t
}

// NodeBounds returns the same breakdown as Bounds for each node of the rank
// tree, as the mean over the ranks present below it.
func (j *Job) NodeBounds() *table.Table {
	t := table.New("Bounds by tree node", append([]table.Column{
		{Name: "node", Help: "The node's path from the root."},
		{Name: "depth", Unit: table.Index, Help: "How far it lies below the root."},
		{Name: "present", Unit: table.Count, NoSum: true, Help: "Its ranks that are in the capture."},
	}, boundColumns...)...)
	t.Note = "Times are means over the ranks present, for the whole capture."
	sparse := j.Layout().World-len(j.ranks) > mostListedChildren
	if sparse {
		t.Note += " Nodes with none are left out."
	}
	for depth, node := range j.Tree().Nodes() {
		if sparse && len(node.Present) == 0 {
			continue
		}
		cells := []any{node.Path, depth, len(node.Present)}
		if len(node.Present) > 0 {
			cells = boundCells(j.meanBreakdown(node), cells...)
		}
		for len(cells) < 3+len(boundColumns) {
			cells = append(cells, table.Unknown[time.Duration]("none of its ranks is in the capture"))
		}
		t.Add(cells...)
	}
	return t
}

// meanBreakdown takes its four main parts from the tree, so that the two agree to the nanosecond.
func (j *Job) meanBreakdown(node *ranktree.Node) roofline.Breakdown {
	b, m := j.Breakdown(node.Present...), node.Metrics
	b.Communication, b.Copy, b.Free = m.Communication.Mean, m.Copy.Mean, m.Free.Mean
	return withComputing(b, m.Computing.Mean)
}

// Evidence returns each rank's computing time by what its bound rests on.
func (j *Job) Evidence() *table.Table {
	t := table.New("Evidence by rank",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "shapes", Unit: table.Duration, Help: "Judged from the operators' shapes."},
		table.Column{Name: "counters", Unit: table.Duration, Help: "Judged from the device's pipe counters."},
		table.Column{Name: "name", Unit: table.Duration, Help: "Guessed from the kernel's name."},
		table.Column{Name: "none", Unit: table.Duration, Help: "Not judged: the bound is unknown."},
		table.Column{Name: "computing", Unit: table.Duration, Help: "The sum of the four."},
		table.Column{Name: "borrowed", Unit: table.Duration, Help: "The part of shapes taken from the same kernel sequence elsewhere in the capture."},
	)
	t.Note = j.evidenceNote()
	for _, r := range j.roofline.ranks {
		c := r.Coverage
		t.Add(r.Timeline.ID, c.Shapes, c.Counters, c.Name, c.None, c.Total(), c.Borrowed)
	}
	return t
}

// Classify returns each rank's breakdown by a classifier: "measured",
// "modelled", or one added with roofline.RegisterClassifier. Each of its parts is a column.
func (j *Job) Classify(classifier string) (*table.Table, error) {
	classify, err := roofline.LookupClassifier(classifier)
	if err != nil {
		return nil, err
	}
	columns := []table.Column{{Name: "rank", Unit: table.Index}}
	index := map[string]int{}
	rows := make([]map[int]time.Duration, len(j.ranks))
	for n, r := range j.roofline.ranks {
		rows[n] = map[int]time.Duration{}
		for _, part := range classify(r.ForClassifier(j.stepTime.Median)) {
			if part.Name == "" || part.Name == "rank" {
				return nil, fmt.Errorf("classifier %q named a part %q; give it another name", classifier, part.Name)
			}
			if index[part.Name] == 0 {
				index[part.Name] = len(columns)
				columns = append(columns, partColumn(part.Name))
			}
			rows[n][index[part.Name]] += part.Time
		}
	}
	t := table.New("Bounds by rank, "+classifier, columns...)
	for n, r := range j.roofline.ranks {
		cells := []any{r.Timeline.ID}
		for c := 1; c < len(columns); c++ {
			if why := whyNotModelled(r, columns[c].Name, rows[n][c]); classifier == "modelled" && why != "" {
				cells = append(cells, table.Unknown[time.Duration](why))
			} else {
				cells = append(cells, rows[n][c])
			}
		}
		t.Add(cells...)
	}
	if classifier == "modelled" {
		t.Note = "Operators without shapes, and collectives without a size, members or a known link, add nothing."
	}
	return t, nil
}

func partColumn(name string) table.Column {
	c := table.Column{Name: name, Unit: table.Duration}
	if n := slices.IndexFunc(boundColumns, func(c table.Column) bool { return c.Name == name }); n >= 0 {
		c.Title = boundColumns[n].Title
	}
	return c
}

// whyNotModelled says why a part of the modelled breakdown is unknown and not zero, if it is.
func whyNotModelled(r *bounds.Rank, part string, d time.Duration) string {
	switch split := r.Timeline.Split; {
	case d > 0:
	case !r.Device.Known():
		return "the device's peaks are not known"
	case part == roofline.Communication.String():
		if split.Communication+split.Overlapped > 0 {
			return "no collective has a known size, members and link"
		}
	case r.Timeline.SummaryOnly():
		return "no kernels were recorded"
	case r.Coverage.Shapes == 0:
		return "no shapes were recorded"
	}
	return ""
}

// Device returns the profile of the device that most ranks ran on. Its Known
// method says whether it has peaks.
func (j *Job) Device() *device.Profile { return j.devices().usual.Clone() }

// DeviceOf returns the profile of one rank's device, or nil if the rank is not present.
func (j *Job) DeviceOf(rank int) *device.Profile {
	if n, ok := j.rankIndex(rank); ok {
		return j.devices().ofRank[n].Clone()
	}
	return nil
}
