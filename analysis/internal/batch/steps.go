package batch

import (
	"slices"
	"sort"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// AsSteps returns r with the engine's steps for its own, numbered from 0, or r
// itself if it has none or also trains. A step runs until the next begins,
// since an engine samples and prepares inputs between its ranges. r is not changed.
func AsSteps(r *capture.Rank) *capture.Rank {
	steps := ranges(&r.HostSide)
	launched := func(f capture.Flags) bool { return f&capture.Launched != 0 }
	if len(steps) == 0 || slices.Contains(r.Events.Phase, trace.Backward) || !slices.ContainsFunc(r.Events.Flags, launched) {
		return r
	}
	out := *r
	out.Steps, out.Events.Step = steps, make([]int32, r.Events.Len())
	for i := range out.Events.Step {
		if out.Events.Step[i] = capture.None; launched(r.Events.Flags[i]) {
			out.Events.Step[i] = int32(sort.Search(len(steps), func(s int) bool { return steps[s].Host.Start > r.Events.Launch[i] })) - 1
		}
	}
	return &out
}

// ranges lists the outermost engine steps. Some builds of SGLang put one of vLLM's form around their own.
func ranges(host *capture.HostSide) (steps []capture.Step) {
	isStep := make([]bool, len(host.Names))
	for i, name := range host.Names {
		isStep[i] = Parse(name).Kind != None
	}
	if !slices.Contains(isStep, true) {
		return nil
	}
	for _, span := range host.Spans {
		if n := len(steps); isStep[span.Name] && (n == 0 || span.Start >= steps[n-1].Host.End) {
			steps = append(steps, capture.Step{Number: n, Host: capture.Span{Start: span.Start, End: span.End}})
		}
	}
	return steps
}

// OfScopes returns, for each of a rank's scopes, the batch of the outermost engine step around it. It is nil if there is none.
func OfScopes(scopes []capture.Scope) (batches []Batch) {
	for i, s := range scopes {
		b := Parse(s.Name)
		if s.Parent != capture.None && batches != nil && batches[s.Parent].Kind != None && (batches[s.Parent].Kind != Other || b.Kind == None) {
			b = batches[s.Parent]
		}
		if b.Kind == None {
			continue
		}
		if batches == nil {
			batches = make([]Batch, len(scopes))
		}
		batches[i] = b
	}
	return batches
}
