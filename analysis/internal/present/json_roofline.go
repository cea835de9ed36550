package present

import (
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
)

// mostOperatorsInJSON bounds the JSON of a job whose shapes change with every batch.
const mostOperatorsInJSON = 1000

type rooflineDocument struct {
	Device           *device.Profile      `json:"device"`
	StepBounds       roofline.Breakdown   `json:"step_bound_ns"`
	NodeBounds       *table.Table         `json:"node_bounds"`
	Utilization      roofline.Utilization `json:"utilization"`
	Operators        *table.Table         `json:"operators"`
	OperatorsLeftOut int                  `json:"operators_left_out"`
	Phases           *table.Table         `json:"phases"`
	Annotations      *table.Table         `json:"annotations"`
	SourceLines      *table.Table         `json:"source_lines"`
	FSDPGathers      *table.Table         `json:"fsdp_gathers"`
}

type rooflineRankDocument struct {
	Device   string             `json:"device"`
	Bounds   roofline.Breakdown `json:"bound_ns"`
	Evidence roofline.Coverage  `json:"evidence_ns"`
	Borrowed time.Duration      `json:"borrowed_ns"`
}

type rooflineStepDocument struct {
	Bounds roofline.Breakdown `json:"bound_ns"`
}

func (j View) describeRoofline(doc *document) {
	operators := j.Bounds.Operators
	listed := min(len(operators), mostOperatorsInJSON)
	doc.rooflineDocument = rooflineDocument{
		Device: j.Bounds.Devices.Usual, StepBounds: j.Bounds.StepBreakdown(), NodeBounds: j.Bounds.NodeBounds(), Utilization: j.Bounds.Utilization,
		Operators: j.Bounds.Tabulate(operators[:listed], nil), OperatorsLeftOut: len(operators) - listed,
		Phases: j.Bounds.Phases(), Annotations: j.Bounds.Annotations(), SourceLines: j.Bounds.SourceLines(), FSDPGathers: j.Bounds.FSDPGathers(),
	}
	for n, r := range j.Bounds.Ranks {
		rank := &doc.Ranks[n]
		rank.rooflineRankDocument = rooflineRankDocument{r.Device.Name, r.Bounds, r.Coverage, r.Coverage.Borrowed}
		for w, window := range r.Windows {
			rank.Steps[w].rooflineStepDocument = rooflineStepDocument{window.Bounds}
		}
	}
}
