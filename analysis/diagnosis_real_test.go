package analysis_test

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/analyse"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
)

var realFaults = flag.Int("real-faults", 4, "faults to plant into each real capture")

// A recording is how much of a job's waiting its capture shows.
type recording int

const (
	asRecorded      recording = iota
	waitsAsGaps               // as behind a barrier on the host: an operation's event holds only its transfer
	noCommunication           // nobody recorded the operations
	everyOtherRank
	recordings
)

func (r recording) String() string {
	return [...]string{"waits recorded", "waits as gaps", "no communication recorded", "every other rank"}[r]
}

// plant puts one fault into a real capture, large enough to cost a tenth of a step, and returns the ranks at fault.
func plant(job *analysis.Job, kind diagnose.Kind, how recording, r *rand.Rand) (*disturbed, []int) {
	ranks, layout := analyse.Results(job).Steps.Ranks, job.Layout()
	culprit := r.IntN(len(ranks))
	culprits := []int{ranks[culprit].ID}
	if kind == diagnose.SlowStage {
		culprits = layout.Group(ranktree.DP, culprits[0])
	}
	steps := len(slices.DeleteFunc(slices.Clone(ranks[culprit].Windows), func(w timeline.Window) bool { return !w.Complete }))
	step, turn := job.StepTime().Mean, r.IntN(len(ranks))
	for extra := time.Duration((0.15 + 0.35*r.Float64()) * float64(step)); ; extra += extra / 2 {
		d := disturb(job)
		opened := map[int]bool{}
		longer := d.rerun(func(rank, i int) (float64, time.Duration) {
			own := ranks[rank]
			w := own.WindowOf(i)
			window, computes := own.Windows[w], own.Events.Kind[i] == trace.Compute
			slower := 1 + float64(extra)/float64(own.UsualStep().Computing)
			switch {
			case kind == diagnose.UnevenWork && computes && (3*window.Number+turn+len(ranks))%len(ranks) == rank:
				return slower, 0
			case kind == diagnose.UnevenWork || !slices.Contains(culprits, own.ID):
			case kind == diagnose.InputStall && own.Events.Start[i] == window.Start && i > 0 && !opened[w]:
				opened[w] = true
				return 1, extra
			case kind == diagnose.SlowHost && own.Events.Start[i] > window.Start:
				return 1, extra / time.Duration(window.Events)
			case (kind == diagnose.SlowRank || kind == diagnose.SlowStage) && computes:
				return slower, 0
			}
			return 1, 0
		}, how == waitsAsGaps)
		if 10*longer < step*time.Duration(steps) {
			continue
		}
		for rank, own := range ranks {
			switch {
			case how == noCommunication:
				d.drop(rank, func(i int) bool { return own.Events.Kind[i] == trace.Communication })
			case how == everyOtherRank && rank%2 != culprit%2:
				d.ranks[rank] = nil
			}
		}
		return d, culprits
	}
}

// TestAccuracyOnRealCaptures is a small part of the sweep that `make accuracy` runs. A fault counts as found
// if a straggler finding has its kind and its ranks, and no other rank that the job's own findings did not name.
func TestAccuracyOnRealCaptures(t *testing.T) {
	testenv.Slow(t)
	onOneStep := []diagnose.Kind{diagnose.SlowRank, diagnose.SlowHost}
	onSeveral := append([]diagnose.Kind{diagnose.InputStall, diagnose.UnevenWork}, onOneStep...)
	type score struct{ jobs, right int }
	byKind, byRecording := map[diagnose.Kind]score{}, make([]score, recordings)
	var all score
	for c, subject := range []struct {
		set   string
		kinds []diagnose.Kind
	}{
		{"kineto/nanogpt-8rank", onSeveral}, {"kineto/torchrec-allocator", onSeveral}, {"kineto/torchrec-pause", onSeveral},
		{"kineto/dlrm-8rank", onOneStep}, {"table/stage-imbalance", append([]diagnose.Kind{diagnose.SlowStage}, onSeveral...)},
	} {
		job := openCapture(t, subject.set, analysis.Options{})
		var blamed []int
		for _, f := range disturb(job).open(t).Diagnosis() {
			if f.Straggler {
				blamed = append(blamed, f.Ranks...)
			}
		}
		for n := range *realFaults {
			seed := *sweepSeed + uint64(n)
			kind, how := subject.kinds[n%len(subject.kinds)], recording((n/len(subject.kinds)+c+n)%int(recordings))
			// A rank needs a recorded peer, and work that moves needs every rank that it moves to.
			if how == everyOtherRank && (job.Layout().PP > 1 || kind == diagnose.UnevenWork) {
				how = waitsAsGaps
			}
			// Timers without launches show the same on the rank that pauses just before an operation and on its peer that waits.
			if how == waitsAsGaps && kind == diagnose.InputStall && !analyse.Results(job).Waits.Judges[0].Launches {
				how = asRecorded
			}
			d, culprits := plant(job, kind, how, rand.New(rand.NewPCG(seed, uint64(c))))
			planted := d.open(t)
			checkFindings(t, planted)
			found := slices.ContainsFunc(planted.Diagnosis(), func(f diagnose.Finding) bool {
				named := slices.DeleteFunc(slices.Clone(f.Ranks), func(id int) bool { return slices.Contains(blamed, id) && !slices.Contains(culprits, id) })
				return f.Straggler && f.Kind == kind && (kind == diagnose.UnevenWork || slices.Equal(named, culprits))
			})
			count := func(s score) score {
				if s.jobs++; found {
					s.right++
				}
				return s
			}
			if all, byKind[kind], byRecording[how] = count(all), count(byKind[kind]), count(byRecording[how]); !found {
				f, _ := firstStraggler(planted)
				t.Logf("seed %d, %s, %s: %s on %v, but: %s", seed, subject.set, how, kind, culprits, f.Text)
			}
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		t.Logf("%-26s %3d of %3d", kind, byKind[kind].right, byKind[kind].jobs)
	}
	for how, s := range byRecording {
		t.Logf("%-26s %3d of %3d", recording(how), s.right, s.jobs)
	}
	t.Logf("%d of %d faults in real captures have their cause and place", all.right, all.jobs)
	if 100*all.right < 95*all.jobs {
		t.Errorf("%d of %d right, want 95%%", all.right, all.jobs)
	}
}
