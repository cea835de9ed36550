package steps

import (
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

var splitColumns = []table.Column{
	{Name: "total", Unit: table.Duration, Help: "From the first device event's start to the last one's end."},
	{Name: "computing", Unit: table.Duration, Help: "Time in which a compute kernel runs on any stream."},
	{Name: "communication", Unit: table.Duration, Help: "Exposed communication: it runs and nothing computes."},
	{Name: "copy", Unit: table.Duration, Help: "Time in which only memory copies run."},
	{Name: "free", Unit: table.Duration, Help: "Time in which nothing runs on the device."},
	{Name: "overlapped", Unit: table.Duration, Help: "Communication hidden under computing. Not part of the total."},
}

func splitCells(s trace.Split, before ...any) []any {
	return append(before, s.Total, s.Computing, s.Communication, s.Copy, s.Free, s.Overlapped)
}

// UsualColumn says of a rank's step whether it is a usual one.
var UsualColumn = table.Column{Name: "usual", Help: "Whether the step counts towards the job's step time: it is complete, and like the others."}

// ByStep puts the columns that name a rank's step before those of its figures.
func ByStep(figures []table.Column) []table.Column {
	return append([]table.Column{
		{Name: "rank", Unit: table.Index},
		{Name: "step", Unit: table.Index, Help: "The step's number; -1 is work from before the first recorded step."},
		{Name: "complete", Help: "Whether the whole step was recorded."},
	}, figures...)
}

// Times returns each rank's time over the whole capture, split into computing,
// exposed communication, copies and free time.
func (s *Result) Times() *table.Table {
	t := table.New("Time by rank", append([]table.Column{{Name: "rank", Unit: table.Index}}, splitColumns...)...)
	for _, r := range s.Ranks {
		t.Add(splitCells(r.Split, r.ID)...)
	}
	return t
}

// Steps returns the same split as Times for each rank and step. A rank's rows
// add up to its total. Step -1 is work from before the first recorded step.
func (s *Result) Steps() *table.Table {
	t := table.New("Time by rank and step", append(ByStep(splitColumns), UsualColumn)...)
	for _, r := range s.Ranks {
		for _, w := range r.Windows {
			t.Add(append(splitCells(w.Split, r.ID, w.Number, w.Complete), w.Usual)...)
		}
	}
	return t
}

// Inputs returns where each rank's figures came from.
func (s *Result) Inputs() *table.Table {
	t := table.New("Inputs",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "host"},
		table.Column{Name: "format", Help: "The kind of file that the profiler wrote."},
		table.Column{Name: "steps", Unit: table.Count, NoSum: true, Help: "Usual steps."},
		table.Column{Name: "events", Unit: table.Count, Help: "Device events read."},
		table.Column{Name: "files"},
	)
	for _, r := range s.Ranks {
		host := table.Maybe[string]{Value: r.Host, Known: r.Host != "", Reason: "the capture names no host"}
		t.Add(r.ID, host, r.Format.Name, r.UsualSteps(), r.Events.Len(), strings.Join(r.Files, "; "))
	}
	return t
}
