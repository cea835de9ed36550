package charts

import (
	"github.com/rankbook/rankbook/analysis"
	jobchart "github.com/rankbook/rankbook/internal/chart/job"
)

// Bounds draws where the time of the given ranks, or of all, goes: a stacked bar
// for each. Time that was judged only by kernels' names is hatched. Past 64
// ranks it draws the outliers in computing time, and the percentiles between.
// A choice of ranks has the mean of all under it.
func Bounds(job *analysis.Job, ranks ...int) *Chart {
	return &Chart{figure: jobchart.New(job).Bounds(ranks)}
}

// HeatMap draws every rank at its stage and replica, coloured by its time per
// step in one metric: "computing", "communication", "wait", "copy", "free" or
// "total". Ranks that are missing from the capture are crossed out.
func HeatMap(job *analysis.Job, metric string) *Chart {
	return &Chart{figure: jobchart.New(job).HeatMap(metric)}
}

// Communication draws what each dimension costs the given ranks, or all, in one
// step: exposed transfers, exposed waiting, and what is hidden under computing.
func Communication(job *analysis.Job, ranks ...int) *Chart {
	return &Chart{figure: jobchart.New(job).Communication(ranks)}
}

// Steps draws the length of each step on the given ranks, or on all, and how it was spent.
func Steps(job *analysis.Job, ranks ...int) *Chart {
	return &Chart{figure: jobchart.New(job).Steps(ranks)}
}

// Account draws the usual step of the given ranks, or of all, as a waterfall from the hardware's peak down to useful work.
func Account(job *analysis.Job, ranks ...int) *Chart {
	return &Chart{figure: jobchart.New(job).Account(ranks)}
}

// Idle draws the free time of the given ranks, or of all, by its cause.
func Idle(job *analysis.Job, ranks ...int) *Chart {
	return &Chart{figure: jobchart.New(job).Idle(ranks)}
}

// Phases draws the forward pass, the backward pass and the other phases of one
// step on the given ranks, or on all, each by what limits it.
func Phases(job *analysis.Job, ranks ...int) *Chart {
	return &Chart{figure: jobchart.New(job).Phases(ranks)}
}

// Memory draws device memory over time on the given ranks or, given none, on the
// fullest. One rank has its reserved memory beside what is allocated.
func Memory(job *analysis.Job, ranks ...int) *Chart {
	return &Chart{figure: jobchart.New(job).Memory(ranks)}
}

// Roofline draws the operators of the given ranks, or of all, by arithmetic
// intensity and achieved rate, sized by their time, under the device's roofs.
func Roofline(job *analysis.Job, ranks ...int) *Chart {
	const mostOperators = 300
	return &Chart{figure: jobchart.New(job).Roofline(ranks, mostOperators)}
}

// Timeline draws one step of the given ranks on one clock, with the critical
// path underlined. Given no ranks, it picks the few that matter most.
// Job.TypicalStep gives a good step to begin with.
func Timeline(job *analysis.Job, step int, ranks ...int) *Chart {
	const mostEvents = 12_000 // which keeps a notebook's cell to a few hundred kilobytes
	return &Chart{figure: jobchart.New(job).Timeline(step, ranks, mostEvents)}
}
