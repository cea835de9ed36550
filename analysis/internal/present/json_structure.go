package present

import (
	"github.com/rankbook/rankbook/analysis/internal/stage/fusion"
	"github.com/rankbook/rankbook/analysis/internal/stage/memory"
	"github.com/rankbook/rankbook/analysis/internal/stage/modules"
	"github.com/rankbook/rankbook/analysis/table"
)

// mostSequencesInJSON leaves out the long tail of sequences that save next to nothing.
const mostSequencesInJSON = 100

// structureDocument holds memory over time and at the peak for the fullest rank only, as they are long.
type structureDocument struct {
	Modules          *table.Table `json:"modules"`
	Sequences        *table.Table `json:"sequences"`
	SequencesLeftOut int          `json:"sequences_left_out"`
	Memory           *table.Table `json:"memory"`
	MemoryAtPeak     *table.Table `json:"memory_at_peak"`
	MemoryOverTime   *table.Table `json:"memory_over_time"`
}

func (j View) describeStructure(doc *document) {
	sequences := fusion.Table(j.Bounds, nil)
	doc.structureDocument = structureDocument{
		Modules: modules.Table(j.Bounds, nil), Sequences: sequences.Head(mostSequencesInJSON), SequencesLeftOut: max(0, sequences.Len()-mostSequencesInJSON),
		Memory: memory.Table(j.Memory), MemoryAtPeak: memory.AtPeak(j.Memory, nil), MemoryOverTime: memory.OverTime(j.Memory, nil),
	}
}
