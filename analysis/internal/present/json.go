package present

import (
	"encoding/json"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/stage/serving"
	"github.com/rankbook/rankbook/analysis/internal/stage/steps"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// SchemaVersion changes only if a field of the JSON ever changes its meaning.
const SchemaVersion = 1

// document is a job as JSON. Each analysis brings its own fields.
type document struct {
	Schema    int               `json:"schema"`
	Synthetic bool              `json:"synthetic"`
	Step      trace.StepTime    `json:"step_ns"`
	HasSteps  bool              `json:"has_steps"` // else a whole recording counts as one
	StepSplit trace.Split       `json:"step_split_ns"`
	Account   diagnose.Account  `json:"account"`
	OneOffs   []diagnose.OneOff `json:"one_offs"`
	Overhead  steps.Overhead    `json:"profiler_overhead"`
	topologyDocument
	Slowdown table.Maybe[float64] `json:"straggler_slowdown"`
	Findings []diagnose.Finding   `json:"findings"`
	Replay   diagnose.Replay      `json:"replay"`
	rooflineDocument
	structureDocument
	Serving     []serving.Figures `json:"serving,omitempty"`
	Ranks       []rankDocument    `json:"ranks"`
	Assumptions []string          `json:"assumptions"`
	Warnings    []string          `json:"warnings"`
}

type rankDocument struct {
	Rank        int         `json:"rank"`
	Host        string      `json:"host,omitempty"`
	SummaryOnly bool        `json:"summary_only"`
	Time        trace.Split `json:"time_ns"`
	topologyRankDocument
	rooflineRankDocument
	ClockOffset table.Maybe[time.Duration] `json:"clock_offset_ns"`
	Account     diagnose.Account           `json:"account"`
	Steps       []stepDocument             `json:"steps"`
}

type stepDocument struct {
	Step     int         `json:"step"`
	Complete bool        `json:"complete"`
	Usual    bool        `json:"usual"`
	Time     trace.Split `json:"time_ns"`
	// Kind, Requests and Tokens are those of a server's step.
	Kind     string `json:"kind,omitempty"`
	Requests int    `json:"requests,omitempty"`
	Tokens   int    `json:"tokens,omitempty"`
	topologyStepDocument
	rooflineStepDocument
}

// JSON gives what `rankbook analyze --json` prints.
func (j View) JSON() ([]byte, error) {
	doc := document{
		Schema: SchemaVersion, Synthetic: j.Steps.Synthetic(),
		Step: j.Steps.Time, HasSteps: j.Steps.HasSteps(), StepSplit: j.Steps.Split, Overhead: j.Steps.Overhead,
		Account: j.Account.Of(), OneOffs: j.Diagnosis.OneOffs,
		Slowdown: j.Diagnosis.Replay.Slowdown, Findings: j.Diagnosis.Findings, Replay: j.Diagnosis.Replay, Serving: j.Serving.Kinds,
		Assumptions: append([]string{}, j.Assumptions...), Warnings: append([]string{}, j.Warnings...),
	}
	for i, r := range j.Steps.Ranks {
		rank := rankDocument{Rank: r.ID, Host: r.Host, SummaryOnly: r.SummaryOnly(), Time: r.Split, Account: j.Account.Of(r.ID), ClockOffset: j.Diagnosis.ClockOffset(i)}
		for n, w := range r.Windows {
			rank.Steps = append(rank.Steps, stepDocument{Step: w.Number, Complete: w.Complete, Usual: w.Usual, Time: w.Split})
			step, b := &rank.Steps[n], r.Batch(n)
			step.Kind, step.Requests, step.Tokens = b.Kind.String(), b.Requests, b.Tokens
		}
		doc.Ranks = append(doc.Ranks, rank)
	}
	j.describeTopology(&doc)
	j.describeRoofline(&doc)
	j.describeStructure(&doc)
	return json.Marshal(doc)
}
