package query

import (
	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/analyse"
	"github.com/rankbook/rankbook/analysis/internal/relation"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/table"
)

// relations lists all of a job that SQL can query.
//
// A new result table needs one line here, and a test fails until it has it.
// Its name is its method's, in snake_case.
func relations(j *analysis.Job) []relation.Named {
	whole := relation.OfTable
	allRanks := func(name string, of func(...int) *table.Table) relation.Named {
		return whole(name, func() *table.Table { return of() })
	}
	found := analyse.Results(j)
	comm := found.Comm.Model
	return []relation.Named{
		relation.Events(found),
		relation.Host(analyse.Capture(j)),
		whole("findings", j.Findings),
		allRanks("account", func(ranks ...int) *table.Table { return j.Account(ranks...).Table() }),
		whole("account_by_rank", j.AccountByRank),
		whole("account_by_node", j.AccountByNode),
		whole("one_offs", j.OneOffs),
		whole("times", j.Times),
		whole("steps", j.Steps),
		whole("bounds", j.Bounds),
		whole("step_bounds", j.StepBounds),
		whole("node_bounds", j.NodeBounds),
		whole("evidence", j.Evidence),
		allRanks("operators", j.Operators),
		allRanks("phases", j.Phases),
		allRanks("annotations", j.Annotations),
		allRanks("source_lines", j.SourceLines),
		whole("utilization", j.Utilization().Table),
		whole("serving", j.Serving),
		whole("serving_steps", j.ServingSteps),
		whole("idle", j.Idle),
		allRanks("idle_by_span", j.IdleBySpan),
		allRanks("gaps", j.Gaps),
		allRanks("synchronizations", j.Synchronizations),
		allRanks("modules", j.Modules),
		allRanks("sequences", j.Sequences),
		whole("memory", j.Memory),
		whole("memory_over_time", func() *table.Table { return j.MemoryOverTime(j.Ranks()...) }),
		whole("memory_at_peak", func() *table.Table { return j.MemoryAtPeak(j.Ranks()...) }),
		whole("communication", j.Communication),
		whole("communication_by_rank", func() *table.Table { return comm.CostsBy(profiletime.ByRank) }),
		whole("communication_by_step", func() *table.Table { return comm.CostsBy(profiletime.ByStep) }),
		whole("communication_by_node", func() *table.Table { return comm.CostsBy(profiletime.ByNode) }),
		whole("collectives", j.Collectives),
		whole("figures", comm.Figures),
		whole("figures_by_rank", func() *table.Table { return comm.FiguresBy(profiletime.ByRank) }),
		allRanks("fsdp_gathers", j.FSDPGathers),
		whole("layout", found.Layout.Layout.Table),
		whole("tree", found.Layout.Tree.Table),
		whole("replay", j.Replay().Table),
		whole("critical_path", func() *table.Table {
			path, err := j.CriticalPath(j.TypicalStep())
			if err != nil {
				path = &diagnose.Path{}
			}
			t := path.Table()
			if t.Note = t.Title + "."; err != nil {
				t.Note = err.Error() + "."
			}
			return t
		}),
		whole("clock_offsets", j.ClockOffsets),
		whole("devices", j.Devices),
		whole("inputs", j.Inputs),
	}
}
