package content

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/internal/text"
)

// recorded returns how long the capture is, as the mean over ranks.
func (r *Report) recorded() time.Duration {
	return time.Duration(r.Job.Times().Sum("total").Int()) / time.Duration(len(r.Job.Ranks()))
}

func (r *Report) restsOn() string {
	present, world := len(r.Job.Ranks()), r.Job.Layout().World
	who := "all " + text.Plural(world, "accelerator")
	switch {
	case present < world:
		who = fmt.Sprintf("%s of the job's %s; the others are taken to behave alike", text.Integer(int64(present)), text.Plural(world, "accelerator"))
	case world == 1:
		who = "one accelerator"
	}
	steps := text.Plural(r.Job.StepTime().Count, "step")
	if n := len(r.OneOffs); n > 0 {
		steps = text.Plural(r.Job.StepTime().Count, "usual step") + " and " + text.Plural(n, "one-off")
	}
	sentence := fmt.Sprintf("All this rests on %s seconds of recording (%s) from %s.",
		text.Number(r.recorded().Seconds()), steps, who)
	if n := len(r.Warnings); n > 0 {
		sentence += fmt.Sprintf(" The recording has %s, listed at the end of this report.", text.Plural(n, "flaw"))
	}
	return sentence
}

func (r *Report) basis() []Fact {
	job, layout, step := r.Job, r.Job.Layout(), r.Job.StepTime()
	ranks := fmt.Sprintf("%s of %s present", text.Integer(int64(len(job.Ranks()))), text.Integer(int64(layout.World)))
	if missing := job.MissingRanks(); len(missing) > 0 {
		ranks += "; missing: " + text.Ranks(missing)
	}
	facts := []Fact{
		{"Ranks", ranks},
		{"Steps", fmt.Sprintf("%s in %s of recording; mean %s, shortest %s, longest %s",
			text.Plural(step.Count, "usual step"), text.Duration(r.recorded()),
			text.Duration(step.Mean), text.Duration(step.Min), text.Duration(step.Max))},
		{"Layout", layout.String()},
		{"Device", r.device()},
		{"Evidence", r.evidence()},
	}
	const mostOneOffs = 5 // more would crowd the warnings off the PDF's page
	oneOffs := job.OneOffList()
	slices.SortStableFunc(oneOffs, func(a, b diagnose.OneOff) int { return cmp.Compare(b.Time, a.Time) })
	for i, o := range oneOffs {
		if i == mostOneOffs {
			facts = append(facts, Fact{"One-offs", "The HTML report lists " + text.Plural(len(oneOffs)-i, "shorter one") + " under its account."})
			break
		}
		facts = append(facts, Fact{"One-off", Quoted(o.String())})
	}
	if u := job.Utilization(); u.HFU.Known {
		facts = append(facts, Fact{"Peak", fmt.Sprintf("%s, %s; flops are known for %s of matrix time",
			u.PeakName, text.Metric(u.Peak.Value, "FLOP/s"), text.Percent(u.KnownShare.Value))})
	}
	if replay := job.Replay(); replay.Error.Known {
		fit := fmt.Sprintf("Savings come from replaying the steps with one thing changed. Unchanged, the replay is off by %s.",
			text.Percent(max(replay.Error.Value, -replay.Error.Value)))
		facts = append(facts, Fact{"Replay", strings.Join(append([]string{fit}, replay.Caveats...), " ")})
	}
	return facts
}

func (r *Report) device() string {
	p := r.Job.Device()
	switch {
	case !p.Known():
		return p.Name + ": no peaks are known or assumed"
	case len(p.Unverified) > 0:
		return p.Name + "; unverified figures: " + strings.Join(p.Unverified, ", ")
	}
	return p.Name
}

func (r *Report) evidence() string {
	c := r.Job.Coverage()
	if c.Total() == 0 {
		return "nothing computed"
	}
	share := func(d time.Duration) string { return text.Percent(float64(d) / float64(c.Total())) }
	shapes := share(c.Shapes) + " by operator shapes"
	if c.Borrowed > 0 {
		shapes += " (" + share(c.Borrowed) + " borrowed from identical kernel sequences)"
	}
	parts := []string{shapes}
	if c.Counters > 0 {
		parts = append(parts, share(c.Counters)+" by hardware counters")
	}
	parts = append(parts, share(c.Name)+" by kernel name only")
	if c.None > 0 {
		parts = append(parts, share(c.None)+" not at all")
	}
	return "Computing time is judged " + strings.Join(parts, ", ") + "."
}

var glossary = []Fact{
	{"Rank", "One accelerator and the process that drives it."},
	{"Step", "One update of the model from one batch of data."},
	{"Host", "The computer whose processor hands work to the accelerator."},
	{"Kernel, operator", "An operator is one calculation of the model; kernels are the small programs that carry it out."},
	{"Replica (dp)", "Data parallelism: each copy of the model takes its own part of the batch."},
	{"Stage (pp)", "Pipeline parallelism: each stage holds some layers. A bubble is a stage waiting for the pipeline to fill or drain."},
	{"tp, cp, ep, mc2", "Splitting a layer (tensor), a sequence (context) or the experts over ranks; mc2 fuses tp traffic into a multiplication."},
	{"Exposed, hidden", "Communication is hidden while computing runs beside it. Exposed communication lengthens the step."},
	{"Wait", "The part of a communication spent waiting for the last rank to arrive."},
	{"Free", "Time in which the accelerator runs nothing, most often because the host has given it nothing."},
	{"Bound", "What limits an operator: the matrix units (mma), the vector units (gp) or the speed of memory."},
	{"Roofline", "The highest rate a device allows for the arithmetic that an operator does on each byte."},
}
