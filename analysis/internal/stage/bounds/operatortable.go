package bounds

import (
	"strconv"

	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// OperatorsOf returns the operators of the given ranks, or of all. Do not change them.
func (res *Result) OperatorsOf(ranks ...int) []roofline.Operator {
	if len(ranks) == 0 {
		return res.Operators
	}
	return Operators(res.Of(ranks))
}

var operatorColumns = []table.Column{
	{Name: "operator", Unit: table.Name, Help: "The operator, or the kernel where kernels are judged one by one."},
	{Name: "shapes", Unit: table.Name, Help: "The types and sizes of its tensor inputs."},
	{Name: "family"},
	{Name: "bound", Help: "What limits it: memory, the matrix units (mma) or the vector units (gp)."},
	{Name: "evidence", Help: "What the bound rests on: shapes, counters, name (a guess) or none."},
	{Name: "calls", Unit: table.Count, Help: "Calls over all ranks and the whole capture."},
	{Name: "time", Unit: table.Duration, Help: "The sum of its kernels' durations, over all ranks and the whole capture."},
	{Name: "per_step", Unit: table.Duration, Help: "Its computing in a usual step, as the mean over the ranks."},
	{Name: "share", Title: "Share of step", Unit: table.Share, Help: "Per step, over the same ranks' step time."},
	{Name: "efficiency", Unit: table.Share, Help: "The time at the device's raw peak over the measured time."},
	{Name: "gain", Title: "To gain", Unit: table.Duration, Help: "What a step would save if it ran at the attainable share of the peak."},
	{Name: "flops", Unit: table.Flops, NoSum: true, Help: "Arithmetic in one call."},
	{Name: "bytes", Unit: table.Bytes, NoSum: true, Help: "What one call must read and write."},
	{Name: "intensity", Unit: table.Intensity, Help: "Flops over bytes."},
	{Name: "arithmetic", Unit: table.FlopRate, Help: "The rate of arithmetic that it achieved."},
	{Name: "bandwidth", Unit: table.ByteRate, Help: "The memory bandwidth that it achieved."},
	{Name: "type", Help: "The data type of its arithmetic."},
	{Name: "flag", Help: "above peak: the data came from a cache, or the count is wrong. doubted: its flops are far below those of like kernels. latency: its work is less than the fixed cost of a call."},
	{Name: "borrowed", Unit: table.Duration, Help: "Time whose shapes come from the same kernel sequence elsewhere in the capture."},
	{Name: "within", Unit: table.Name, Help: "The operator around a kernel that is judged by itself."},
	{Name: "kernel", Unit: table.Name, Help: "Its longest kernel."},
	{Name: "device"},
	{Name: "note", Help: "What its count of flops and bytes assumes."},
	{Name: "misaligned", Help: "The size of a matrix product that misses the matrix units' alignment, if one does."},
}

// OperatorTable returns a row for each operator and shape on the given ranks, or
// on all, with the largest part of a step first.
func (res *Result) OperatorTable(ranks ...int) *table.Table {
	if len(ranks) == 0 {
		whole := res.wholeTable()
		return whole.Head(whole.Len())
	}
	return res.Tabulate(res.OperatorsOf(ranks...), ranks)
}

// Tabulate lays out some operators of the given ranks.
func (res *Result) Tabulate(operators []roofline.Operator, ranks []int) *table.Table {
	t := table.New("Operators", operatorColumns...)
	t.Note = SummaryNote(res.Of(ranks))
	step := float64(res.StepOf(ranks))
	for _, o := range operators {
		counted := func(v float64, known bool) table.Maybe[float64] {
			return table.Maybe[float64]{Value: v, Known: known, Reason: "it could not be counted from the capture"}
		}
		misaligned := ""
		if size := Misaligned(&o); size > 0 {
			misaligned = strconv.FormatInt(size, 10)
		}
		dtype := table.Maybe[trace.DType]{Value: o.Work.Type, Known: o.Work.Type > trace.UnknownType, Reason: "it was not recorded"}
		t.Add(o.Name, o.Shapes, string(o.Work.Family), o.Bound, o.Evidence, o.Calls, o.Time, o.PerStep,
			float64(o.PerStep)/step, o.Efficiency(), o.GainPerStep(),
			counted(o.Work.Flops(), o.FlopRate().Known), counted(o.Work.Bytes, o.Work.Bytes > 0), o.Intensity(), o.FlopRate(), o.ByteRate(),
			dtype, flagOf(o), o.Borrowed, o.Within, o.Kernel, o.Device.Name, o.Work.Note, misaligned)
	}
	return t
}

func flagOf(o roofline.Operator) string {
	switch {
	case o.Efficiency().Value > 1:
		return "above peak"
	case o.Doubt != "":
		return "doubted"
	case o.LatencyLimited():
		return "latency"
	}
	return ""
}
