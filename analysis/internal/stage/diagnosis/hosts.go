package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/internal/text"
)

// stalls is the time in which one rank's device had nothing to compute through its host's fault.
type stalls struct {
	*idle.Judge
	input, launch []time.Duration // by step
	exchange      []time.Duration // for collectives that run on the host, by step
	other         []time.Duration // the stalls that are not, by step
	count         int             // of the waits for a launch
	longest       time.Duration
}

// hosts finds the ways in which hosts leave devices idle: fetching input, one
// host launching slowly, all of them doing so, and running collectives.
func (j *job) hosts() []candidate {
	all := make([]stalls, len(j.ranks))
	for rank, r := range j.ranks {
		byStep := func() []time.Duration { return make([]time.Duration, len(j.graph.Steps)) }
		all[rank] = stalls{Judge: idle.NewJudge(r), input: byStep(), launch: byStep(), exchange: byStep(), other: byStep()}
	}
	j.graph.Run(replay.Scenario{Stall: func(rank, event int, d time.Duration) time.Duration {
		// A gap belongs to the step of the event before it.
		if step, ok := j.inStep(rank, max(event-1, 0)); ok {
			s := &all[rank]
			input, launch := s.Blame(event, d)
			s.input[step] += input
			s.launch[step] += launch
			exchange := s.Exchange(event, d)
			s.exchange[step] += exchange
			s.other[step] += d - input - launch - exchange
			if launch > 0 {
				s.count, s.longest = s.count+1, max(s.longest, launch)
			}
		}
		return d
	}})
	found := j.inputStall(all)
	slow := j.slowHosts(all)
	return slices.Concat(found, slow, j.hostBound(all, slow), j.hostCollectives(all))
}

// shorten multiplies each rank's waits for input and for launches by its factors. A nil list leaves them.
func shorten(all []stalls, input, launch []float64) replay.Scenario {
	return replay.Scenario{Stall: func(rank, event int, d time.Duration) time.Duration {
		forInput, forLaunch := all[rank].Blame(event, d)
		if input != nil {
			d -= replay.Scale(forInput, 1-input[rank])
		}
		if launch != nil {
			d -= replay.Scale(forLaunch, 1-launch[rank])
		}
		return d
	}}
}

// profilerCost returns what the profiler added to a step, as far as that is known.
// It can exceed the mean rank's free time, since all ranks wait for the slowest host.
func (j *job) profilerCost() time.Duration {
	if j.Unprofiled <= 0 {
		return 0
	}
	return max(0, j.Step.Total-j.Unprofiled)
}

// mindProfiler marks a loss to the host as one that the profiler may have caused.
func (j *job) mindProfiler(c *candidate) {
	switch {
	case j.Unprofiled > 0:
		c.Caveats = append(c.Caveats, fmt.Sprintf("The profiler's own cost, %s a step, has been taken out.", text.Duration(j.profilerCost())))
	case j.WithStack:
		c.Unpriced, c.stacks = true, true
		c.limit("The capture recorded Python stacks, which slows the host so much that this may be all the profiler's doing; give --step-time, or record without with_stack.")
	default:
		c.limit("Profiling slows the host; give --step-time to take the profiler's own cost out.")
	}
	switch {
	case !j.ranks[0].Marked:
		c.doubt("No steps are marked, so the gaps may include set-up and pauses between steps.")
	case len(j.graph.Steps) == 1 && !c.Straggler:
		c.doubt(singleStep)
	}
	if len(j.graph.Steps) == 1 && j.together {
		c.Caveats = append(c.Caveats, "Gaps before the first matched communication are left out, since ranks begin to record at different moments.")
	}
}

func (j *job) inputStall(all []stalls) []candidate {
	means := make([]time.Duration, len(all))
	for rank, s := range all {
		// The wait after the last step is not in the capture.
		means[rank] = stats.Mean(s.input[:max(len(s.input)-1, 1)])
	}
	worst := slices.Max(means)
	if j.shareOf(worst) < leastStraggler {
		return nil
	}
	culprits := j.all(func(rank int) bool { return means[rank] >= worst/2 })
	straggler := 2*len(culprits) <= j.replayed && j.together
	// A few ranks are held to what the rest achieve; a stall that most share, to nothing.
	var waits, rest []time.Duration
	for _, rank := range j.all(func(rank int) bool { return straggler && j.graph.Replayed(rank) && means[rank] < worst/2 }) {
		rest = append(rest, means[rank])
	}
	usual, factors := stats.Median(rest), slices.Repeat([]float64{1}, len(all))
	for _, rank := range culprits {
		factors[rank], waits = float64(usual)/float64(max(means[rank], 1)), append(waits, fullSteps(all[rank].input))
	}
	mend := shorten(all, factors, nil)
	// The profiler's cost comes out of the other free time first.
	overhead := max(0, j.profilerCost()-max(0, j.Step.Free-stats.Mean(means)))
	saving := j.stragglerSaving(mend)
	if len(j.graph.Steps) == 2 {
		// The one pause between two steps counts in the first on its own rank, and in the second on the rest.
		saving = max(saving, min(2*(j.graph.Baseline.Mean-j.graph.Run(mend).Mean), worst))
	}
	c, ok := j.newCandidate(diagnose.InputStall, straggler, culprits, saving-overhead)
	if !ok {
		return nil
	}
	c.mend, c.Stage = mend, j.commonStage(culprits)
	j.mindProfiler(&c)
	who, idles := c.where(), c.either("idles", "idle")
	if len(culprits) == j.replayed {
		who, idles = c.either("the device", "the devices"), c.either("idles", "idle")
	}
	wait := text.Duration(stats.Mean(waits))
	c.Title = "Accelerators wait for data"
	c.Action = "Speed up the reading and preparing of data, so that the next batch is ready when the accelerators are."
	c.Remedy = "Use more loader workers, prefetch into pinned memory, prepare data ahead of time, and check the storage that it is read from."
	if len(j.ranks[culprits[0]].Loading) > 0 {
		c.evidencef("For %s a step nothing computes while the host is inside the data loader.", wait)
		c.say(fmt.Sprintf("%s %s %s a step waiting for input data", who, idles, wait), "having it ready")
	} else {
		c.evidencef("For %s nothing computes between the end of one step and the start of the next.", wait)
		c.doubt("The capture does not mark data loading, so the pause may be logging, checkpointing or other work between steps.")
		c.Title = "Accelerators wait between steps, most likely for data"
		c.say(fmt.Sprintf("%s %s %s between steps, most likely waiting for input data", who, idles, wait), "closing that gap")
	}
	if straggler {
		c.evidencef("The saving is for matching the other ranks, whose median wait is %s.", text.Duration(usual))
	}
	return []candidate{c}
}

// slowHosts finds ranks whose devices wait for launches much longer than their peers' do, in most steps.
func (j *job) slowHosts(all []stalls) []candidate {
	if !j.together {
		return nil
	}
	replayed := j.all(j.graph.Replayed)
	own, peers := make([]time.Duration, len(all)), make([]time.Duration, len(all))
	var waits []time.Duration
	for _, rank := range replayed {
		own[rank] = stats.Median(all[rank].launch)
		waits = append(waits, own[rank])
	}
	for n, others := range stats.OthersMedians(waits) {
		peers[replayed[n]] = others
	}
	// Stages differ in how much they launch, so a stage's own ranks are the better peers.
	for _, stage := range j.stages {
		stage = slices.DeleteFunc(slices.Clone(stage), func(rank int) bool { return !j.graph.Replayed(rank) })
		waits = waits[:0]
		for _, rank := range stage {
			waits = append(waits, own[rank])
		}
		for n, others := range stats.OthersMedians(waits) {
			if len(stage) > 1 {
				peers[stage[n]] = others
			}
		}
	}
	// Hosts vary far more than devices do, and more still in a single step.
	leastRatio := 1.5
	if len(j.graph.Steps) == 1 {
		leastRatio = 2
	}
	suspects := j.all(func(rank int) bool {
		return float64(own[rank]) >= leastRatio*float64(peers[rank]) && j.shareOf(own[rank]-peers[rank]) >= leastStraggler
	})
	if len(suspects) == 0 {
		return nil
	}
	slices.SortStableFunc(suspects, func(a, b int) int { return cmp.Compare(own[b]-peers[b], own[a]-peers[a]) })
	mend := func(ranks []int) replay.Scenario {
		factors := slices.Repeat([]float64{1}, len(all))
		for _, rank := range ranks {
			factors[rank] = float64(peers[rank]) / float64(own[rank])
		}
		return shorten(all, nil, factors)
	}
	culprits, saving := j.fewest(suspects, mend)
	c, ok := j.newCandidate(diagnose.SlowHost, true, culprits, saving-j.profilerCost())
	if !ok {
		return nil
	}
	c.mend, c.Stage = mend(culprits), j.commonStage(culprits)
	j.mindProfiler(&c)
	for _, rank := range culprits[:min(len(culprits), 3)] {
		c.evidencef("Rank %d's device waits %s a step for its host, and the median of its peers %s.",
			j.ranks[rank].ID, text.Duration(own[rank]), text.Duration(peers[rank]))
	}
	c.Title = c.either("One accelerator is", "Some accelerators are") + " given work too slowly"
	c.Action = "Have the affected machine's processors checked for other load, since the whole job waits for it."
	c.Remedy = "Look for other load on the host, wrong CPU or NUMA pinning, garbage collection, and logging that only this rank does."
	c.say(fmt.Sprintf("%s %s %s a step longer than %s peers for the host to launch work", c.where(), c.either("waits", "wait"),
		text.Duration(own[culprits[0]]-peers[culprits[0]]), c.either("its", "their")), "matching them")
	return []candidate{c}
}

// hostBound prices the waiting for launches that is left once slow hosts are mended.
func (j *job) hostBound(all []stalls, slow []candidate) []candidate {
	replayed := j.all(j.graph.Replayed)
	var waits, others []time.Duration
	var longest time.Duration
	count, launches := 0, true
	for _, rank := range replayed {
		s := all[rank]
		waits, longest = append(waits, fullSteps(s.launch)), max(longest, s.longest)
		others = append(others, fullSteps(s.other))
		count, launches = count+s.count, launches && s.Launches
	}
	if j.shareOf(slices.Max(waits)) < leastShared {
		return nil
	}
	base := j.graph.Baseline
	if len(slow) > 0 {
		base = j.graph.Run(slow[0].mend)
	}
	saving := j.savingOver(base, shorten(all, nil, make([]float64, len(all))))
	if !j.together {
		// A gap under a communication may be time that its unseen members needed anyway.
		saving = min(saving, j.Step.Free, stats.Mean(waits))
	}
	c, ok := j.newCandidate(diagnose.HostBound, false, replayed, saving-j.profilerCost())
	if !ok {
		return nil
	}
	j.mindProfiler(&c)
	perStep := max(1, count/len(replayed)/len(j.graph.Steps))
	c.Title = "Accelerators wait to be given work"
	c.Action = "Have the program hand work to the accelerators in larger pieces, so that they do not stand idle between them."
	c.Remedy = "Launch fewer, larger kernels (graph capture, compilation, a larger batch), and remove calls that make the host wait for the device, such as .item()."
	if c.Unpriced {
		c.Title = "Accelerators were idle, perhaps only because of the recording"
		c.Action = "Measure the job again with lighter recording before acting, since this recording itself slows it down."
	}
	gaps := fmt.Sprintf("That comes to %s a step, in %s, of which the longest is %s.", text.Duration(stats.Mean(waits)), text.Plural(perStep, "gap"), text.Duration(longest))
	if len(replayed) > 1 {
		worst := slices.Index(waits, slices.Max(waits))
		gaps += fmt.Sprintf(" On rank %d it comes to %s, and ranks also wait for each other's gaps.", j.ranks[replayed[worst]].ID, text.Duration(waits[worst]))
	}
	device := c.either("the device", "the devices")
	if launches {
		c.evidencef("Kernels end before the host has launched the next. %s", gaps)
		if other := stats.Mean(others); j.shareOf(other) >= 2*leastShared {
			c.evidencef("A further %s a step lies before kernels that were launched in time, and is not counted.", text.Duration(other))
		}
		c.say(fmt.Sprintf("%s %s for %s to launch work", device, c.either("waits", "wait"), c.either("its host", "their hosts")), "keeping "+c.either("it", "them")+" fed")
	} else {
		c.evidencef("Kernels start well after all that they follow has ended. %s", gaps)
		c.doubt("Launches were not recorded, so the gaps may hold work that the capture does not show.")
		c.say(fmt.Sprintf("%s %s between kernels, most likely waiting for the host", device, c.either("idles", "idle")), "keeping "+c.either("it", "them")+" fed")
	}
	return []candidate{c}
}
