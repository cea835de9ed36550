package timeline

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Measured returns the window's time without the wait for ranks that began to record later.
func (w *Window) Measured() trace.Split {
	s := w.Split
	s.Total, s.Communication, s.Free = s.Total-w.Skew.Total, s.Communication-w.Skew.Communication, s.Free-w.Skew.Free
	return s
}

// Copy returns a rank whose windows and skew can be changed without changing r's.
func (r *Rank) Copy() *Rank {
	c := *r
	c.Windows = slices.Clone(r.Windows)
	return &c
}

// UsualSteps returns the number of usual windows.
func (r *Rank) UsualSteps() int {
	n := 0
	for i := range r.Windows {
		if r.Windows[i].Usual {
			n++
		}
	}
	return n
}

// UsualStep returns the mean of the rank's usual steps. It is zero if there is none.
func (r *Rank) UsualStep() trace.Split {
	var usual []trace.Split
	for i := range r.Windows {
		if w := &r.Windows[i]; w.Usual {
			usual = append(usual, w.Measured())
		}
	}
	return mean(usual)
}

// UsualStep returns the usual step of the mean rank. Ranks count alike, however many usual steps each has.
func UsualStep(ranks []*Rank) trace.Split {
	var steps []trace.Split
	for _, r := range ranks {
		if r.UsualSteps() > 0 {
			steps = append(steps, r.UsualStep())
		}
	}
	return mean(steps)
}

// mean returns a split that adds up exactly: its largest part takes up the rounding.
func mean(splits []trace.Split) trace.Split {
	var s trace.Split
	for _, split := range splits {
		s = s.Add(split)
	}
	n, largest := time.Duration(max(len(splits), 1)), &s.Computing
	s.Total, s.Overlapped = s.Total/n, s.Overlapped/n
	for _, part := range []*time.Duration{&s.Computing, &s.Communication, &s.Copy, &s.Free} {
		if *part /= n; *part > *largest {
			largest = part
		}
	}
	*largest += s.Total - s.Computing - s.Communication - s.Copy - s.Free
	return s
}

// StepTime returns the job's step time, over ranks and usual steps.
func StepTime(ranks []*Rank) trace.StepTime {
	var lengths []time.Duration
	numbers := map[int]bool{}
	for _, r := range ranks {
		for i := range r.Windows {
			if w := &r.Windows[i]; w.Usual {
				lengths = append(lengths, w.Measured().Total)
				numbers[w.Number] = true
			}
		}
	}
	n := len(lengths)
	if n == 0 {
		return trace.StepTime{}
	}
	slices.Sort(lengths)
	return trace.StepTime{
		Mean: UsualStep(ranks).Total, Median: stats.MedianOfSorted(lengths), Min: lengths[0], Max: lengths[n-1],
		Count: len(numbers), Samples: n,
	}
}
