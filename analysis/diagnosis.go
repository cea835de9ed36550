package analysis

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/stage/diagnosis"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/text"
)

type diagnosisState struct{ *diagnosis.Result }

type diagnosisDocument struct {
	Slowdown table.Maybe[float64] `json:"straggler_slowdown"`
	Findings []diagnose.Finding   `json:"findings"`
	Replay   diagnose.Replay      `json:"replay"`
}

type diagnosisRankDocument struct {
	ClockOffset table.Maybe[time.Duration] `json:"clock_offset_ns"`
}

func analyseCauses(ctx context.Context, j *Job) (err error) {
	overhead := j.Overhead()
	j.diagnosis.Result, err = diagnosis.Diagnose(ctx, diagnosis.Input{
		Matched: j.topology.matched, Layout: j.topology.layout, Communication: j.topology.model, Step: j.StepSplit(),
		Operators: j.roofline.operators, OperatorOf: j.operatorFinder(),
		Unprofiled: j.options.StepTime, Overhead: overhead.PerStep.Value, WithStack: overhead.WithStack,
	})
	if err != nil {
		return err
	}
	if n := j.diagnosis.Graph.Cycles; n > 0 {
		j.warnf("ranks wait for each other in a cycle, so the replay leaves %s unmatched and savings may be too low; check that the files come from one run",
			text.Plural(n, "operation"))
	}
	return nil
}

// operatorFinder returns a function that gives an event's place among the job's operators, or -1.
func (j *Job) operatorFinder() func(rank, event int) int {
	byValue := make(map[roofline.Verdict]int, len(j.roofline.operators))
	for n, o := range j.roofline.operators {
		byValue[o.Verdict] = n + 1
	}
	byPointer := make(map[*roofline.Verdict]int, len(byValue))
	for _, r := range j.roofline.ranks {
		for _, row := range r.Rows {
			if _, seen := byPointer[row.Verdict]; !seen {
				byPointer[row.Verdict] = byValue[*row.Verdict]
			}
		}
	}
	return func(rank, event int) int { return byPointer[j.roofline.ranks[rank].Of(event)] - 1 }
}

func (j *Job) describeDiagnosis(doc *document) {
	d := j.diagnosis
	doc.diagnosisDocument = diagnosisDocument{Slowdown: d.Replay.Slowdown, Findings: d.Findings, Replay: d.Replay}
	for i := range j.ranks {
		doc.Ranks[i].ClockOffset = j.clockOffset(i)
	}
}

// Diagnosis returns the findings, largest saving first. Savings overlap: never add them up.
func (j *Job) Diagnosis() []diagnose.Finding {
	all := slices.Clone(j.diagnosis.Findings)
	for i := range all {
		f := &all[i]
		f.Evidence, f.Caveats = slices.Clone(f.Evidence), slices.Clone(f.Caveats)
		f.Ranks, f.Steps, f.Places = slices.Clone(f.Ranks), slices.Clone(f.Steps), slices.Clone(f.Places)
		for p := range f.Places {
			f.Places[p].Files = slices.Clone(f.Places[p].Files)
		}
	}
	return all
}

// Findings returns Diagnosis as a table. Its first columns are the short account.
func (j *Job) Findings() *table.Table {
	t := table.New("Findings",
		table.Column{Name: "kind"},
		table.Column{Name: "saving", Unit: table.Duration, NoSum: true, Help: "Time saved in each step by mending this alone. Savings overlap: never add them up."},
		table.Column{Name: "share", Unit: table.Share, Help: "The saving as a share of the step time."},
		table.Column{Name: "ranks", Help: "The ranks at fault, or those affected by a loss that all share."},
		table.Column{Name: "stage", Unit: table.Index},
		table.Column{Name: "tentative", Help: "Whether it rests on too little, such as a single step."},
		table.Column{Name: "upper_bound", Help: "Whether the real saving may be much smaller."},
		table.Column{Name: "text", Title: "finding"},
		table.Column{Name: "remedy"},
	)
	for _, f := range j.diagnosis.Findings {
		_, ranks, _ := strings.Cut(text.Ranks(f.Ranks), " ")
		t.Add(string(f.Kind), f.Saving, f.Share, ranks, f.Stage, f.Tentative, f.UpperBound, f.Text, f.Remedy)
	}
	switch {
	case t.Len() > 1:
		t.Note = "Savings overlap: never add them up."
	case t.Len() == 0:
		t.Note = strings.Join(j.diagnosis.Replay.Caveats, " ")
		if j.diagnosis.Replay.Measured.Known {
			t.Note = strings.TrimSpace("Nothing was found that would save more than a few percent of a step. " + t.Note)
		}
	}
	return t
}

// Replay says how closely the replay reproduces the measured step, and gives the straggler slowdown.
func (j *Job) Replay() diagnose.Replay {
	r := j.diagnosis.Replay
	r.Caveats = slices.Clone(r.Caveats)
	return r
}

// WhatIf returns the job's step time after a change, by replay. With no change
// it is StepTime().Median. The profiler's overhead is not taken out.
func (j *Job) WhatIf(change diagnose.Change) table.Maybe[time.Duration] {
	return j.diagnosis.WhatIf(change)
}

func (j *Job) clockOffset(rank int) table.Maybe[time.Duration] {
	if c := j.diagnosis.Graph.Clocks[rank]; c.Samples > 0 {
		return table.Known(c.Offset)
	}
	return table.Unknown[time.Duration]("it shares no matched communication with another rank")
}

// ClockOffsets returns how far each rank's clock is ahead of the common one.
func (j *Job) ClockOffsets() *table.Table {
	t := table.New("Clock offsets",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "host"},
		table.Column{Name: "offset", Unit: table.Duration, NoSum: true, Help: "Its clock less the reference rank's, from the ends of matched communication."},
		table.Column{Name: "uncertainty", Unit: table.Duration, NoSum: true, Help: "The scatter of those ends."},
		table.Column{Name: "reference", Unit: table.Index, Help: "The first rank that communication ties it to."},
		table.Column{Name: "operations", Unit: table.Count, NoSum: true, Help: "Matched operations behind the estimate."},
	)
	for i, r := range j.ranks {
		c, offset := j.diagnosis.Graph.Clocks[i], j.clockOffset(i)
		spread := offset
		spread.Value = c.Spread
		host := table.Maybe[string]{Value: r.Host, Known: r.Host != "", Reason: "the capture names no host"}
		t.Add(r.ID, host, offset, spread, j.ranks[c.Reference].ID, c.Samples)
	}
	return t
}

// Idle divides each rank's free time, over the whole capture, by what its device
// was waiting for, and gives its launch delay and queue depth.
func (j *Job) Idle() *table.Table {
	t := table.New("Why devices are idle",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "free", Unit: table.Duration, Help: "Time in which nothing runs on the device: the sum of the next five columns."},
		table.Column{Name: "input", Unit: table.Duration, Help: "The host is inside the data loader."},
		table.Column{Name: "host", Unit: table.Duration, Help: "The host has not yet launched the next event."},
		table.Column{Name: "other_stream", Unit: table.Duration, Help: "The next event was launched in time, and waits for one on another stream."},
		table.Column{Name: "between_kernels", Unit: table.Duration, Help: "The next event was launched in time, and follows one on its own stream."},
		table.Column{Name: "unexplained", Unit: table.Duration, Help: "Long gaps before events that were launched in time, or whose launch was not recorded."},
		table.Column{Name: "launch_delay", Unit: table.Duration, NoSum: true, Help: "Median time from a launch to the start of its event. Microseconds mean that the device waits for the host."},
		table.Column{Name: "longest_launch_delay", Unit: table.Duration, NoSum: true},
		table.Column{Name: "queue_depth", Unit: table.Number, Help: "Mean number of events launched and not yet started, as each launch finds them."},
		table.Column{Name: "deepest_queue", Unit: table.Count, NoSum: true},
	)
	reports := make([]idle.Report, len(j.ranks))
	// The work returns no error, and the context never ends.
	_ = parallel.Each(context.Background(), len(j.ranks), func(i int) error {
		reports[i] = idle.Explain(j.ranks[i])
		return nil
	})
	for i, r := range j.ranks {
		e := reports[i]
		when := func(known bool, v any, reason string) any {
			if known {
				return v
			}
			return table.Unknown[int](reason)
		}
		launched := func(v any) any { return when(e.Launches > 0, v, "launches were not recorded") }
		kernels := func(v any) any { return when(!r.SummaryOnly(), v, "kernels were not recorded") }
		t.Add(r.ID, r.Split.Free, when(len(r.Loading) > 0, e.Input, "the capture does not mark data loading"), launched(e.Host),
			kernels(e.OtherStream), kernels(e.BetweenKernels), e.Unexplained,
			launched(e.MedianDelay), launched(e.LongestDelay), launched(e.MeanQueue), launched(e.DeepestQueue))
	}
	return t
}
