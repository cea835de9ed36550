package analysis

import (
	"encoding/json"

	"github.com/rankbook/rankbook/analysis/trace"
)

// schemaVersion changes only if a field of the JSON ever changes its meaning.
const schemaVersion = 1

// document is a job as JSON. Each analysis brings its own fields.
type document struct {
	Schema    int            `json:"schema"`
	Synthetic bool           `json:"synthetic"`
	Step      trace.StepTime `json:"step_ns"`
	StepSplit trace.Split    `json:"step_split_ns"`
	Overhead  Overhead       `json:"profiler_overhead"`
	topologyDocument
	diagnosisDocument
	rooflineDocument
	Ranks       []rankDocument `json:"ranks"`
	Assumptions []string       `json:"assumptions"`
	Warnings    []string       `json:"warnings"`
}

type rankDocument struct {
	Rank        int         `json:"rank"`
	Host        string      `json:"host,omitempty"`
	SummaryOnly bool        `json:"summary_only"`
	Time        trace.Split `json:"time_ns"`
	topologyRankDocument
	rooflineRankDocument
	diagnosisRankDocument
	Steps []stepDocument `json:"steps"`
}

type stepDocument struct {
	Step     int         `json:"step"`
	Complete bool        `json:"complete"`
	Time     trace.Split `json:"time_ns"`
	topologyStepDocument
	rooflineStepDocument
}

// MarshalJSON gives what `rankbook analyze --json` prints.
func (j *Job) MarshalJSON() ([]byte, error) {
	doc := document{
		Schema: schemaVersion, Synthetic: j.Synthetic(),
		Step: j.stepTime, StepSplit: j.StepSplit(), Overhead: j.Overhead(),
		Assumptions: append([]string{}, j.assumptions...), Warnings: append([]string{}, j.warnings...),
	}
	for _, r := range j.ranks {
		rank := rankDocument{Rank: r.ID, Host: r.Host, SummaryOnly: r.SummaryOnly(), Time: r.Split}
		for _, w := range r.Windows {
			rank.Steps = append(rank.Steps, stepDocument{Step: w.Number, Complete: w.Complete, Time: w.Split})
		}
		doc.Ranks = append(doc.Ranks, rank)
	}
	j.describeTopology(&doc)
	j.describeRoofline(&doc)
	j.describeDiagnosis(&doc)
	return json.Marshal(doc)
}
