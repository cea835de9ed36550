// Package plan holds the answers to a planner's questions: how fast a job
// would run on other hardware or in another layout, and how many devices,
// days and how much money a goal takes. Get them from an analysis.Job.
//
// A projection is a model's answer, never a measurement. Each comes as a low,
// an expected and a high time, with the assumptions behind them.
package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Target says what to change. The zero value changes nothing.
type Target struct {
	// Device is a profile's name, or the path of a YAML file with one.
	Device string
	// DevicesPerNode replaces the target device's usual number.
	DevicesPerNode int

	// TP, CP, DP, PP and EP are the new sizes. Zero keeps the measured one.
	TP, CP, DP, PP, EP int
	// The global batch is held fixed, so more replicas run fewer microbatches
	// each, unless one of the next two is set. GrowBatch keeps each replica's
	// batch. Microbatches gives each replica that many, of the measured size.
	GrowBatch    bool
	Microbatches int
	// MeasuredMicrobatches is each replica's number in the capture, for one that does not show it.
	MeasuredMicrobatches int

	// Layout, where it has devices, takes the place of all of the above but the
	// device. It is how a search's result is projected, and needs the model to be known.
	Layout Layout

	// Model and Sequence give what the capture's shapes do not show. Precision defaults
	// to the one that best explains the capture's peak of memory, or else to Mixed.
	Model     Model
	Sequence  int
	Precision Precision

	// Network and MemoryBandwidth multiply the speed of every link and of the
	// device's memory. Zero leaves it as it is.
	Network, MemoryBandwidth float64
	// NoStragglers fixes every straggler finding. PerfectOverlap hides every
	// transfer that there is computing to hide under.
	NoStragglers, PerfectOverlap bool
}

// Range is a projected time.
type Range struct {
	Low      time.Duration `json:"low"`
	Expected time.Duration `json:"expected"`
	High     time.Duration `json:"high"`
}

func (r Range) String() string {
	if r.Low == r.High {
		return text.Duration(r.Expected)
	}
	return fmt.Sprintf("%s (%s to %s)", text.Duration(r.Expected), text.Duration(r.Low), text.Duration(r.High))
}

// Times is one step of the mean rank: how long it computes, and how long it lasts.
type Times[T time.Duration | Range] struct {
	Computing T `json:"computing"`
	Step      T `json:"step"`
}

// Setup is the hardware and layout that a job runs on.
type Setup struct {
	Device string `json:"device"`
	World  int    `json:"world"`
	ranktree.Sizes
	// Microbatches is each replica's number in a step.
	Microbatches table.Maybe[int] `json:"microbatches"`
}

func (s Setup) String() string {
	return fmt.Sprintf("%s x %s (%s)", text.Integer(int64(s.World)), text.Clean(s.Device), s.Sizes)
}

// Projection is how fast a job would run after a change.
type Projection struct {
	Schema    int   `json:"schema"`
	Synthetic bool  `json:"synthetic"`
	From      Setup `json:"from"`
	To        Setup `json:"to"`
	// Measured leaves out the profiler's own cost, where the job's options give that.
	Measured  Times[time.Duration] `json:"measured_ns"`
	Projected Times[Range]         `json:"projected_ns"`
	// Batch is the global batch over the measured one: 1 when it is held fixed.
	Batch float64 `json:"batch_ratio"`

	// Layout is the target in full, and Memory the peak of its fullest rank. They
	// need the model's sizes, from the capture's shapes or from the target.
	Layout      table.Maybe[Layout]      `json:"layout"`
	Memory      table.Maybe[Bytes]       `json:"memory_bytes"`
	MemoryParts table.Maybe[MemoryParts] `json:"memory_parts_bytes"`
	// MayNotFit says that the job is not sure to fit in the target's memory.
	MayNotFit bool `json:"may_not_fit"`
	// Extrapolated says that the job has over four times the measured number of ranks.
	Extrapolated bool `json:"extrapolated"`
	// Cautions explains those two, and anything else that could make the projection wrong.
	Cautions    []string `json:"cautions"`
	Assumptions []string `json:"assumptions"`
}

// Throughput returns the expected samples a second over the measured number.
func (p *Projection) Throughput() float64 {
	return p.Batch * float64(p.Measured.Step) / float64(p.Projected.Step.Expected)
}

// Table returns the measured and projected times.
func (p *Projection) Table() *table.Table {
	title := fmt.Sprintf("From %s to %s", p.From, p.To)
	if p.Synthetic {
		title = "SYNTHETIC job. " + title
	}
	t := table.New(title,
		table.Column{Name: "figure", Title: "In one step"},
		table.Column{Name: "measured", Unit: table.Duration, NoSum: true},
		table.Column{Name: "low", Unit: table.Duration, NoSum: true, Help: "If what is uncertain turns out well."},
		table.Column{Name: "expected", Unit: table.Duration, NoSum: true},
		table.Column{Name: "high", Unit: table.Duration, NoSum: true, Help: "If what is uncertain turns out badly."},
	)
	t.Add("computing", p.Measured.Computing, p.Projected.Computing.Low, p.Projected.Computing.Expected, p.Projected.Computing.High)
	t.Add("step time", p.Measured.Step, p.Projected.Step.Low, p.Projected.Step.Expected, p.Projected.Step.High)
	t.Note = fmt.Sprintf("Expected throughput is %.2f times that measured, and %.2f times for each device.",
		p.Throughput(), p.Throughput()*float64(p.From.World)/float64(p.To.World))
	if p.Memory.Known {
		t.Note += " The fullest rank needs " + p.Memory.Value.String()
		if p.MemoryParts.Known {
			t.Note += ": " + p.MemoryParts.Value.String()
		}
		t.Note += "."
	}
	return t
}

type notes struct {
	title string
	items []string
}

func (p *Projection) notes() []notes {
	return []notes{{"Cautions", p.Cautions}, {"Assumptions", p.Assumptions}}
}

// String returns the table, the cautions and the assumptions.
func (p *Projection) String() string {
	return strings.Join(append([]string{p.Table().String()}, listed(p.notes())...), "\n")
}

// HTML returns the same as String, for a notebook.
func (p *Projection) HTML() string { return p.Table().HTML() + folded(p.notes(), 2) }
