// Package serving reports an inference server's steps by what they did. Reading
// prompts and decoding differ too much for one step to stand for both.
package serving

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/batch"
	"github.com/rankbook/rankbook/analysis/internal/stage"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// leastCounted is the share of computing whose bytes must be known for their sum to mean anything.
const leastCounted = 0.5

// Result holds a server's steps. It is empty for any other job.
type Result struct {
	stage.Notes
	// Kinds has the mean step of each kind that the capture holds.
	Kinds []Figures

	ranks []*bounds.Rank
}

// Figures describes one step on one rank, or the mean of several.
type Figures struct {
	Kind  string `json:"kind"`
	Steps int    `json:"steps"` // on the rank with the most

	Requests table.Maybe[float64] `json:"requests"`
	Tokens   table.Maybe[float64] `json:"tokens"`
	Context  table.Maybe[float64] `json:"context_tokens"`

	Time   time.Duration `json:"step_ns"`
	Median time.Duration `json:"median_step_ns"`
	// PerToken and TokensPerSecond are for the ranks that work on one batch together.
	PerToken        table.Maybe[time.Duration] `json:"per_token_ns"`
	TokensPerSecond table.Maybe[float64]       `json:"tokens_per_s"`

	Bounds roofline.Breakdown `json:"bound_ns"`
	// Bandwidth is the bytes that operators must move, over what the memory could in the whole step.
	Bandwidth table.Maybe[float64] `json:"memory_bandwidth_share"`
	// Counted is the share of computing whose bytes are known. Below 1, Bandwidth is a lower bound.
	Counted float64 `json:"bytes_known_share"`
}

// Run gathers the complete engine steps of all ranks.
func Run(judged *bounds.Result) *Result {
	res := &Result{ranks: judged.Ranks}
	var sums [batch.Kinds]sum
	for _, r := range judged.Ranks {
		var steps [batch.Kinds]int
		for w, window := range r.Timeline.Windows {
			if kind := r.Timeline.Batch(w).Kind; kind != batch.None && window.Usual {
				steps[kind]++
				sums[kind].add(r, w)
				sums[kind].steps = max(sums[kind].steps, steps[kind])
			}
		}
	}
	for kind, s := range sums {
		if s.steps > 0 {
			res.Kinds = append(res.Kinds, s.mean(batch.Kind(kind)))
		}
	}
	if n := sums[batch.Other].steps; n > 0 {
		res.Assumef("The server's ranges have a form or mode that rankbook does not know in %s, which count as other.", text.Plural(n, "step"))
	}
	return res
}

// sum adds up steps of one kind.
type sum struct {
	steps                     int
	times                     []time.Duration
	requests, tokens, context stated
	bounds                    roofline.Breakdown
	counted                   time.Duration
	bytes, couldMove          float64
	unknownDevice             bool
}

// stated is a count that some steps may lack.
type stated struct {
	total   int
	lacking bool
}

func (s *stated) add(n int) { s.total, s.lacking = s.total+n, s.lacking || n == 0 }

func (s stated) mean(steps int) table.Maybe[float64] {
	if s.lacking {
		return table.Unknown[float64]("the server's ranges do not state it")
	}
	return table.Known(float64(s.total) / float64(steps))
}

func (s *sum) add(r *bounds.Rank, w int) {
	window, judged, b := r.Timeline.Windows[w], r.Windows[w], r.Timeline.Batch(w)
	s.times = append(s.times, window.Split.Total)
	s.requests.add(b.Requests)
	s.tokens.add(b.Tokens)
	s.context.add(b.Context)
	s.bounds, s.counted = s.bounds.Add(judged.Bounds), s.counted+judged.Coverage.Shapes
	s.bytes, s.couldMove = s.bytes+judged.Bytes, s.couldMove+r.Device.Bandwidth*window.Split.Total.Seconds()
	s.unknownDevice = s.unknownDevice || !r.Device.Known()
}

func (s *sum) mean(kind batch.Kind) Figures {
	n, all := time.Duration(len(s.times)), s.bounds
	slices.Sort(s.times)
	f := Figures{
		Kind: kind.String(), Steps: s.steps, Median: stats.MedianOfSorted(s.times),
		Requests: s.requests.mean(len(s.times)), Tokens: s.tokens.mean(len(s.times)), Context: s.context.mean(len(s.times)),
		Bounds: roofline.Breakdown{
			Memory: all.Memory / n, MMA: all.MMA / n, GP: all.GP / n, Unknown: all.Unknown / n,
			Communication: all.Communication / n, Copy: all.Copy / n, Free: all.Free / n,
		},
		Counted: float64(s.counted) / float64(max(all.Computing(), 1)),
	}
	f.Time = f.Bounds.Total()
	f.PerToken, f.TokensPerSecond = table.Unknown[time.Duration](f.Tokens.Reason), table.Unknown[float64](f.Tokens.Reason)
	if f.Tokens.Known && all.Total() > 0 {
		f.PerToken = table.Known(all.Total() / time.Duration(s.tokens.total))
		f.TokensPerSecond = table.Known(float64(s.tokens.total) / all.Total().Seconds())
	}
	switch {
	case s.unknownDevice:
		f.Bandwidth = table.Unknown[float64]("the device's peaks are not known; give --device")
	case f.Counted < leastCounted || s.couldMove == 0:
		f.Bandwidth = table.Unknown[float64](fmt.Sprintf("bytes are known for only %s of computing", text.Percent(f.Counted)))
	default:
		f.Bandwidth = table.Known(s.bytes / s.couldMove)
	}
	return f
}
