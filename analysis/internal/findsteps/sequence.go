package findsteps

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// A sequence is the kernels of one profiling window in the order in which the
// program issued them. Copies and memsets are left out: background threads
// issue them at times of their own.
type sequence struct {
	rank     *capture.Rank
	from, to int  // the window's events
	byLaunch bool // the order is that of the launches, which streams do not disturb

	names   []int32
	events  []int32
	updates []int32 // how many of the first i kernels update weights
	// work is the time of the first i kernels, each at the mean for its name, so that it shows what ran and not how fast.
	work []float64
	// attention numbers the kernels of attention, or of what takes its place in a layer, among the rank's names from 1, and is 0 for the others.
	attention []int32
	// trains says that it runs backward passes, so it updates weights even if no kernel is known for that.
	trains bool
}

func newSequence(r *capture.Rank, from, to int) *sequence {
	s, e := &sequence{rank: r, from: from, to: to}, &r.Events
	launched := 0
	s.events = make([]int32, 0, to-from)
	for i := from; i < to; i++ {
		if e.Kind[i] == trace.Compute || e.Kind[i] == trace.Communication {
			s.events = append(s.events, int32(i))
			if e.Flags[i]&capture.Launched != 0 {
				launched++
			}
		}
	}
	if s.byLaunch = float64(launched) > limits.launched*float64(len(s.events)); s.byLaunch {
		s.events = slices.DeleteFunc(s.events, func(i int32) bool { return e.Flags[i]&capture.Launched == 0 })
		slices.SortFunc(s.events, func(a, b int32) int { return cmp.Or(cmp.Compare(e.Launch[a], e.Launch[b]), cmp.Compare(a, b)) })
	}
	total, count := make([]float64, len(r.Names)), make([]float64, len(r.Names))
	s.names = make([]int32, len(s.events))
	for n, i := range s.events {
		s.names[n] = e.Name[i]
		total[e.Name[i]] += float64(e.Dur[i])
		count[e.Name[i]]++
	}
	updates, overLists := s.readNames(count)
	// Work on lists of tensors may be an optimizer's, but also the clipping of each microbatch's gradients.
	if !slices.Contains(updates, true) && !slices.ContainsFunc(s.events, func(i int32) bool { return e.Phase[i] == trace.Optimizer }) {
		updates = overLists
	}
	s.updates, s.work = make([]int32, len(s.events)+1), make([]float64, len(s.events)+1)
	for n, name := range s.names {
		s.work[n+1], s.updates[n+1] = s.work[n]+total[name]/count[name], s.updates[n]
		s.trains = s.trains || e.Phase[s.events[n]] == trace.Backward
		if updates[name] || e.Phase[s.events[n]] == trace.Optimizer {
			s.updates[n+1]++
		}
	}
	return s
}

// readNames fills in attention, and returns which names are an optimizer's, and which work on lists of tensors.
func (s *sequence) readNames(count []float64) (updates, overLists []bool) {
	updates, overLists = make([]bool, len(count)), make([]bool, len(count))
	s.attention = make([]int32, len(count))
	softmax, product := make([]bool, len(count)), make([]bool, len(count))
	var stems capture.Interner[string]
	for i, name := range s.rank.Names {
		if count[i] == 0 {
			continue
		}
		name = strings.ToLower(name)
		has := func(words ...string) bool {
			return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(name, w) })
		}
		// Sharded data parallelism copies lists of tensors in every layer.
		updates[i], overLists[i] = namesOptimizer(name), has("multi_tensor_apply") && !has("copy")
		s.trains = s.trains || has("backward", "bwd", "bprop", "dgrad", "wgrad")
		softmax[i], product[i] = has("softmax"), has("gemm", "gemv", "nvjet", "cijk_", "xmma", "cutlass", "matmul")
		if has("attention", "attn", "flash", "fmha", "sdpa", "softmax", "delta_net", "delta_rule", "selective_scan", "ssm_", "mamba") {
			s.attention[i] = 1 + stems.Index(strings.TrimRight(name, ".0123456789")) // XLA numbers each layer's
		}
	}
	// Attention without a kernel of its own is a softmax that feeds a matrix product. A classifier's feeds none.
	const near = 4
	for n, name := range s.names {
		if softmax[name] && slices.ContainsFunc(s.names[n:min(n+near, len(s.names))], func(next int32) bool { return product[next] }) {
			softmax[name] = false
		}
	}
	for name, unfed := range softmax {
		if unfed {
			s.attention[name] = 0
		}
	}
	return updates, overLists
}

// namesOptimizer reports whether a kernel's name, in lower case, is that of an update of the weights.
func namesOptimizer(name string) bool {
	name = strings.ReplaceAll(name, "hadamard", "")
	return slices.ContainsFunc([]string{"adam", "sgd", "adagrad", "rmsprop"}, func(word string) bool { return strings.Contains(name, word) })
}

// at returns the time by which the nth kernel is ordered.
func (s *sequence) at(n int) time.Duration {
	if s.byLaunch {
		return s.rank.Events.Launch[s.events[n]]
	}
	return s.rank.Events.Start[s.events[n]]
}

// together reports whether the kernels at m and n come from one launch, of a graph or a compiled program.
func (s *sequence) together(m, n int) bool { return s.byLaunch && s.at(m) == s.at(n) }
