package diagnosis

import (
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/text"
)

// Table returns the findings as a table. Its first columns are the short account.
func (res *Result) Table() *table.Table {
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
	for _, f := range res.Findings {
		_, ranks, _ := strings.Cut(text.Ranks(f.Ranks), " ")
		t.Add(string(f.Kind), f.Saving, f.Share, ranks, f.Stage, f.Tentative, f.UpperBound, f.Text, f.Remedy)
	}
	switch {
	case t.Len() > 1:
		t.Note = "Savings overlap: never add them up."
	case t.Len() == 0:
		t.Note = strings.Join(res.Replay.Caveats, " ")
		if res.Replay.Measured.Known {
			t.Note = strings.TrimSpace("Nothing was found that would save more than a few percent of a step. " + t.Note)
		}
	}
	return t
}

// ClockOffset returns how far the clock of the rank at that place is ahead of the common one.
func (res *Result) ClockOffset(rank int) table.Maybe[time.Duration] {
	if c := res.Graph.Clocks[rank]; c.Samples > 0 {
		return table.Known(c.Offset)
	}
	return table.Unknown[time.Duration]("it shares no matched communication with another rank")
}

// ClockOffsets returns how far each rank's clock is ahead of the common one.
func (res *Result) ClockOffsets() *table.Table {
	t := table.New("Clock offsets",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "host"},
		table.Column{Name: "offset", Unit: table.Duration, NoSum: true, Help: "Its clock less the reference rank's, from the ends of matched communication."},
		table.Column{Name: "uncertainty", Unit: table.Duration, NoSum: true, Help: "The scatter of those ends."},
		table.Column{Name: "reference", Unit: table.Index, Help: "The first rank that communication ties it to."},
		table.Column{Name: "operations", Unit: table.Count, NoSum: true, Help: "Matched operations behind the estimate."},
	)
	for i, r := range res.ranks {
		c, offset := res.Graph.Clocks[i], res.ClockOffset(i)
		spread := offset
		spread.Value = c.Spread
		host := table.Maybe[string]{Value: r.Host, Known: r.Host != "", Reason: "the capture names no host"}
		t.Add(r.ID, host, offset, spread, res.ranks[c.Reference].ID, c.Samples)
	}
	return t
}

// Idle divides each rank's free time, over the whole capture, by what its device
// was waiting for, and gives its launch delay and queue depth.
func (res *Result) Idle() *table.Table {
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
	reports := parallel.Map(len(res.ranks), func(i int) idle.Report { return idle.Explain(res.ranks[i]) })
	for i, r := range res.ranks {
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
