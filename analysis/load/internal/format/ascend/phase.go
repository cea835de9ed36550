package ascend

import (
	"strings"

	"github.com/rankbook/rankbook/analysis/trace"
)

// guessPhases tells phases from the kernels alone, where the host's side was
// not there to tell them. Gradient and optimizer kernels show theirs by name,
// and so does a kernel whose gradient also runs. Work between two kernels of
// one phase is in that phase, and the rest stays unknown.
func (rec *record) guessPhases() {
	counts := make([]int, len(rec.rank.Names))
	for i := range rec.tasks {
		if rec.tasks[i].Phase != trace.UnknownPhase {
			return
		}
		if rec.tasks[i].Kind == trace.Compute {
			counts[rec.tasks[i].Name]++
		}
	}
	byType := map[string]int{}
	for i, name := range rec.rank.Names {
		byType[typeFromName(name)] += counts[i]
	}
	// With recomputation the forward kernels run again during the backward pass, and look the same.
	recomputes := false
	for name, n := range byType {
		if grads := byType[name+"Grad"]; grads > 0 && n > grads+grads/4 {
			recomputes = true
		}
	}
	const undecided = trace.Recompute
	shown := make([]trace.Phase, len(counts))
	for i, name := range rec.rank.Names {
		switch opType := typeFromName(name); {
		case counts[i] == 0:
		case strings.HasPrefix(opType, "ApplyAdam") || strings.HasPrefix(opType, "ApplyFusedEmaAdam") || strings.HasPrefix(opType, "ApplyMomentum"):
			shown[i] = trace.Optimizer
		case strings.Contains(opType, "Grad") || strings.Contains(name, "Backward") || strings.Contains(name, "Backprop"):
			shown[i] = trace.Backward
		case byType[opType+"Grad"] > 0 && recomputes:
			shown[i] = undecided
		case byType[opType+"Grad"] > 0:
			shown[i] = trace.Forward
		}
	}
	last := -1
	for i := range rec.tasks {
		t := &rec.tasks[i]
		phase := shown[t.Name]
		if phase == trace.UnknownPhase {
			continue
		}
		from := i
		if last >= 0 && shown[rec.tasks[last].Name] == phase && rec.tasks[last].step == t.step {
			from = last + 1
		}
		for ; from <= i && phase != undecided; from++ {
			rec.tasks[from].Phase = phase
		}
		last = i
	}
}
