package diagnosis

import (
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/internal/parallel"
)

// kernels sorts the computing events of all ranks' usual steps into classes that should take
// equally long: those with one name and the same shapes.
type kernels struct {
	ranks   []rankKernels
	classes []kernelClass
}

type kernelKey struct {
	name, shapes string
	flops        float64 // where an event table states them
	bytes        int64
}

type kernelClass struct {
	usage
	shaped bool
}

type usage struct {
	count int
	time  time.Duration
}

func (u usage) mean() time.Duration { return u.time / time.Duration(max(u.count, 1)) }

type rankKernels struct {
	of    []int32 // each event's class on this rank, or -1
	class []int32 // each of those classes' place in kernels.classes
	usage []usage
}

func classifyKernels(ranks []*timeline.Rank) *kernels {
	k := new(kernels)
	keys := make([][]kernelKey, len(ranks))
	k.ranks = parallel.Map(len(ranks), func(i int) (r rankKernels) {
		r, keys[i] = classifyRank(ranks[i])
		return r
	})
	var all capture.Interner[kernelKey]
	for i := range ranks {
		r := &k.ranks[i]
		for local, key := range keys[i] {
			class := all.Index(key)
			if int(class) == len(k.classes) {
				k.classes = append(k.classes, kernelClass{shaped: key.shapes != "" || key.flops > 0})
			}
			r.class = append(r.class, class)
			k.classes[class].count += r.usage[local].count
			k.classes[class].time += r.usage[local].time
		}
	}
	return k
}

func classifyRank(r *timeline.Rank) (rankKernels, []kernelKey) {
	type identity struct{ name, op, detail int32 }
	var known capture.Interner[identity]
	var classes []int32 // beside them
	var keys capture.Interner[kernelKey]
	out := rankKernels{of: make([]int32, r.Events.Len())}
	for i, kind := range r.Events.Kind {
		if !kind.Computing() || !r.Windows[r.WindowOf(i)].Usual {
			out.of[i] = capture.None
			continue
		}
		id := identity{r.Events.Name[i], capture.None, capture.None}
		if call := r.Events.Call[i]; call != capture.None {
			id.op = r.Calls[call].Op
		}
		if r.Format.Has(capture.Stated) {
			id.detail = r.Events.Detail[i]
		}
		n := known.IndexNear(id, id.name, id.op+id.detail)
		if int(n) == len(classes) {
			key := kernelKey{name: r.Name(i)}
			if op := r.Op(i); op != nil {
				key.shapes = strings.TrimSpace(op.Shapes())
			}
			if id.detail != capture.None {
				d := r.Details.At(id.detail)
				key.flops, key.bytes = d.Flops, d.Bytes
			}
			if classes = append(classes, keys.Index(key)); int(classes[n]) == len(out.usage) {
				out.usage = append(out.usage, usage{})
			}
		}
		class := classes[n]
		out.of[i] = class
		out.usage[class].count++
		out.usage[class].time += r.Events.Dur[i]
	}
	return out, keys.Values
}

// typical returns the mean duration, over all ranks and steps, of the events like this one.
func (k *kernels) typical(rank, event int, recorded time.Duration) time.Duration {
	r := &k.ranks[rank]
	if local := r.of[event]; local != capture.None {
		return k.classes[r.class[local]].mean()
	}
	return recorded
}

// pace returns how long a rank takes over the same kernels as other ranks, as a
// multiple of their time. It is the median over classes, since a slow device
// slows them all, and false if too few are shared to tell that from more work.
func (k *kernels) pace(rank int) (float64, bool) {
	r := &k.ranks[rank]
	var total time.Duration
	for _, u := range r.usage {
		total += u.time
	}
	var ratios []float64
	var shared, shaped time.Duration
	for local, own := range r.usage {
		class := k.classes[r.class[local]]
		others := usage{class.count - own.count, class.time - own.time}
		if others.count == 0 || others.time == 0 {
			continue
		}
		shared += own.time
		if class.shaped {
			shaped += own.time
		}
		if own.time >= total/200 {
			ratios = append(ratios, float64(own.mean())/float64(max(others.mean(), 1)))
		}
	}
	const enoughNames = 5
	if len(ratios) == 0 || shared < total/2 || (shaped < total/2 && len(ratios) < enoughNames) {
		return 0, false
	}
	slices.Sort(ratios)
	return stats.MedianOfSorted(ratios), true
}
