package diagnosis

import (
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Table returns the findings as a table.
func (res *Result) Table() *table.Table {
	t := table.New("Findings",
		table.Column{Name: "kind"},
		table.Column{Name: "saving", Unit: table.Duration, NoSum: true, Help: "Time saved in each step by fixing this alone. Savings overlap: never add them up."},
		table.Column{Name: "share", Unit: table.Share, Help: "The saving as a share of the step time."},
		table.Column{Name: "ranks", Help: "The ranks at fault, or those affected by a loss that all share."},
		table.Column{Name: "stage", Unit: table.Index},
		table.Column{Name: "tentative", Help: "Whether it rests on too little, such as a single step."},
		table.Column{Name: "upper_bound", Help: "Whether the real saving may be much smaller."},
		table.Column{Name: "text", Title: "finding"},
		table.Column{Name: "remedy"},
		table.Column{Name: "loss", Unit: table.Duration, NoSum: true, Help: "Its part of the account's lines in a step."},
		table.Column{Name: "lines", Help: "The lines of the account that it explains."},
		table.Column{Name: "cause", Unit: table.Name, Help: "The span or operator that holds most of the loss."},
	)
	for _, f := range res.Findings {
		_, ranks, _ := strings.Cut(text.Ranks(f.Ranks), " ")
		var saving, share any = f.Saving, f.Share
		if f.Saving == 0 {
			saving = table.Unknown[time.Duration]("no saving can be estimated")
			share = saving
		}
		cause := ""
		if len(f.Causes) > 0 {
			cause = f.Causes[0].Name
		}
		t.Add(string(f.Kind), saving, share, ranks, f.Stage, f.Tentative, f.UpperBound, f.Text, f.Remedy, f.Loss, strings.Join(f.Lines, "; "), cause)
	}
	switch {
	case t.Len() > 1:
		t.Note = "Savings overlap: never add them up."
	case t.Len() == 0:
		t.Note = strings.Join(append([]string{res.AllClear}, res.Replay.Caveats...), " ")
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
	for i, r := range res.job.ranks {
		c, offset := res.Graph.Clocks[i], res.ClockOffset(i)
		spread := offset
		spread.Value = c.Spread
		host := table.Maybe[string]{Value: r.Host, Known: r.Host != "", Reason: "the capture names no host"}
		t.Add(r.ID, host, offset, spread, res.job.ranks[c.Reference].ID, c.Samples)
	}
	return t
}

// OneOffTable returns the one-offs as a table.
func (res *Result) OneOffTable() *table.Table {
	t := table.New("One-offs",
		table.Column{Name: "step", Unit: table.Index},
		table.Column{Name: "ranks", Help: "The ranks on which the cause lies."},
		table.Column{Name: "time", Unit: table.Duration, Help: "The most that it added to a rank's step."},
		table.Column{Name: "cause"},
		table.Column{Name: "remedy"},
	)
	for _, o := range res.OneOffs {
		_, ranks, _ := strings.Cut(text.Ranks(o.Ranks), " ")
		t.Add(o.Step, ranks, o.Time, o.Cause, o.Remedy)
	}
	if t.Note = "These are no part of the usual step."; t.Len() == 0 {
		t.Note = "No step was set aside as a one-off."
	}
	return t
}
