package serving

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/batch"
	"github.com/rankbook/rankbook/analysis/table"
)

const noSteps = "The capture has no ranges of vLLM's or SGLang's steps."

func figureColumns() []table.Column {
	return []table.Column{
		{Name: "requests", Unit: table.Number, Help: "Requests in the batch."},
		{Name: "tokens", Unit: table.Number, Help: "Tokens that go through the model in a step."},
		{Name: "context", Unit: table.Number, Help: "Tokens of all its requests that attention may read."},
		{Name: "time", Title: "Step time", Unit: table.Duration, Help: "From a step's first kernel to the next step's. In decoding, a request waits this long for each token."},
		{Name: "per_token", Unit: table.Duration, NoSum: true, Help: "Step time over tokens."},
		{Name: "tokens_per_s", Title: "Tokens/s", Unit: table.Number, Help: "Tokens over step time, for the ranks that work on one batch together."},
		{Name: "bandwidth_share", Title: "Memory bandwidth", Unit: table.Share, Help: "The bytes that operators must move, over what the memory could move in the step."},
		{Name: "bytes_known", Unit: table.Share, Help: "The share of computing whose bytes are known. Below 100%, the share of bandwidth is a lower bound."},
		{Name: "memory", Unit: table.Duration, Help: "Computing that memory limits."},
		{Name: "mma", Title: "MMA", Unit: table.Duration, Help: "Computing that the matrix units limit."},
		{Name: "gp", Title: "GP", Unit: table.Duration, Help: "Computing that the vector units limit."},
		{Name: "unknown", Unit: table.Duration, Help: "Computing whose bound is unknown."},
		{Name: "communication", Unit: table.Duration, Help: "Communication that no computing hides."},
		{Name: "copy", Unit: table.Duration, Help: "Copies that nothing else hides."},
		{Name: "free", Unit: table.Duration, Help: "Time in which the device runs nothing, waiting for requests included."},
	}
}

func (f Figures) cells(first ...any) []any {
	b := f.Bounds
	return append(first, f.Requests, f.Tokens, f.Context, f.Time, f.PerToken, f.TokensPerSecond, f.Bandwidth, f.Counted,
		b.Memory, b.MMA, b.GP, b.Unknown, b.Communication, b.Copy, b.Free)
}

// Table has a row for the mean step of each kind.
func (res *Result) Table() *table.Table {
	t := table.New("Serving", slices.Concat([]table.Column{
		{Name: "kind", Help: "prefill reads prompts, decode adds to answers, and mixed does both."},
		{Name: "steps", Unit: table.Count, Help: "Usual steps of that kind, on the rank with the most."},
		{Name: "median", Title: "Median step", Unit: table.Duration, NoSum: true, Help: "The median of their times. The other columns are means."},
	}, figureColumns())...)
	for _, f := range res.Kinds {
		t.Add(f.cells(f.Kind, f.Steps, f.Median)...)
	}
	if t.Len() == 0 {
		t.Note = noSteps
	}
	return t
}

// StepTable has a row for each engine step of each rank.
func (res *Result) StepTable() *table.Table {
	t := table.New("Serving steps", slices.Concat([]table.Column{
		{Name: "rank", Unit: table.Index}, {Name: "step", Unit: table.Index}, {Name: "kind"},
	}, figureColumns())...)
	for _, r := range res.ranks {
		for w, window := range r.Timeline.Windows {
			if kind := r.Timeline.Batch(w).Kind; kind != batch.None {
				var one sum
				one.add(r, w)
				t.Add(one.mean(kind).cells(r.Timeline.ID, window.Number, kind)...)
			}
		}
	}
	if t.Len() == 0 {
		t.Note = noSteps
	}
	return t
}
