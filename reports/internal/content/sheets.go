package content

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/table"
)

// Sheet is a table under the name that it has in the workbook, and as a CSV file.
type Sheet struct {
	Name  string
	Table *table.Table
}

// The sheets that the workbook lays out in a way of their own.
const (
	SummarySheet       = "Summary"
	PlanSheet          = "Capacity plan"
	ScenariosSheet     = "Scenarios"
	LayoutsSheet       = "Layouts"
	SizesSheet         = "Sizes"
	FindingsSheet      = "Findings"
	BoundsSheet        = "Bounds"
	TreeSheet          = "Rank tree"
	StepsSheet         = "Steps"
	CommunicationSheet = "Communication"
	FiguresSheet       = "Dimension figures"
	ModulesSheet       = "Modules"
	SequencesSheet     = "Sequences"
	OperatorsSheet     = "Operators"
)

// Sheets lists the tables that most readers want, in order.
func (r *Report) Sheets() []Sheet {
	job := r.Job
	return []Sheet{
		{FindingsSheet, job.Findings()},
		{"Account", job.Account().Table()},
		{BoundsSheet, job.Bounds()},
		{TreeSheet, job.Tree().Table()},
		{StepsSheet, job.StepBounds()},
		{CommunicationSheet, job.Communication()},
		{FiguresSheet, job.ProfileTime().Figures()},
		{"Collectives", job.Collectives()},
		{OperatorsSheet, job.Operators()},
		{ModulesSheet, job.Modules()},
		{"Memory", job.Memory()},
	}
}

// Appendix lists the tables of further detail.
func (r *Report) Appendix() []Sheet {
	job := r.Job
	return []Sheet{
		{"One-offs", job.OneOffs()},
		{"Account by rank", job.AccountByRank()},
		{"Account by node", job.AccountByNode()},
		{"Bounds by node", job.NodeBounds()},
		{"Communication by rank", job.CommunicationBy(profiletime.ByRank)},
		{"Figures by rank", job.ProfileTime().FiguresBy(profiletime.ByRank)},
		{"Utilization", job.Utilization().Table()},
		{"Serving", job.Serving()},
		{"Phases", job.Phases()},
		{"Annotations", job.Annotations()},
		{SequencesSheet, job.Sequences()},
		{"Memory at peak", job.MemoryAtPeak()},
		{"Memory over time", job.MemoryOverTime()},
		{"FSDP gathers", job.FSDPGathers()},
		{"Source lines", job.SourceLines()},
		{"Idle", job.Idle()},
		{"Idle by span", job.IdleBySpan()},
		{"Gaps", job.Gaps()},
		{"Synchronisations", job.Synchronizations()},
		{"Evidence", job.Evidence()},
		{"Inputs", job.Inputs()},
	}
}

// summary returns the verdict, the key figures and what they rest on as one table, for CSV.
func (r *Report) summary() *table.Table {
	t := table.New(SummarySheet, table.Column{Name: "item"}, table.Column{Name: "value", Unit: table.Number}, table.Column{Name: "text"})
	if r.Synthetic {
		t.Add("synthetic", nil, SyntheticLabel)
	}
	t.Add("verdict", nil, r.Verdict)
	for _, f := range r.Figures {
		key := f.Key
		if f.Unit == table.Duration {
			key += "_ns"
		}
		t.Add(key, f.Number, f.Label+": "+f.Shown()+" ("+f.Note+")")
	}
	if c := r.Capacity; c != nil {
		t.Add("plan", nil, c.Verdict)
		t.Add("recommendation", nil, c.Advice)
		for _, note := range slices.Concat(c.Cautions, c.Assumptions) {
			t.Add("plan_assumption", nil, note)
		}
	}
	for _, f := range r.Basis {
		t.Add("basis", nil, f.Label+": "+f.Text)
	}
	for _, a := range r.Assumptions {
		t.Add("assumption", nil, a)
	}
	for _, w := range r.Warnings {
		t.Add("warning", nil, w)
	}
	return t
}

// Sheets lists a comparison's accounts, in order.
func (c *Comparison) Sheets() []Sheet {
	return []Sheet{
		{"Runs", c.Table()},
		{"By line", c.Lines()},
		{"Savings", c.Outcomes()},
		{"By bound", c.Bounds()},
		{"By dimension", c.Dimensions()},
		{"By stage", c.Stages()},
		{"By operator", c.Operators()},
	}
}

// AllSheets lists every table of the workbook, for CSV.
func (r *Report) AllSheets() []Sheet {
	sheets := []Sheet{{SummarySheet, r.summary()}}
	if c := r.Capacity; c != nil {
		sheets = append(sheets, Sheet{PlanSheet, c.Table()}, Sheet{ScenariosSheet, c.ScenarioTable()}, Sheet{SizesSheet, c.SizeTable()}, Sheet{LayoutsSheet, c.LayoutTable()})
	}
	return slices.Concat(sheets, r.Sheets(), r.Appendix())
}
