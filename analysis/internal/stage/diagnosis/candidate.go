package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

const (
	// mostPlaces is how many ranks a finding locates, and mostCauses how many spans it names.
	mostPlaces, mostCauses = 16, 5
	// nameWidth is the most that a sentence gives to a name from the trace.
	nameWidth = 56

	notReplayed = "The replay cannot tell how the others wait for it, so the saving is simply its excess time; other waits may take its place."
)

// A candidate is a finding, with what the later detectors need to know of it.
type candidate struct {
	diagnose.Finding
	fix   replay.Scenario
	lines []account.Line
	// basis opens the sentence of a finding that rests on one step or on some of the ranks.
	basis string
	// step is what Share is a share of, and lessProfiler says that the profiler's cost is not in it.
	step         time.Duration
	lessProfiler bool
	// stacks names the recording of Python stacks, if that may be the whole cause.
	stacks string
}

// newCandidate starts a finding about some ranks and lines of the account.
func (j *job) newCandidate(kind diagnose.Kind, ranks []int, lines ...account.Line) candidate {
	c := candidate{step: j.stepTime(), lessProfiler: j.stepTime() < j.Step.Total, Finding: diagnose.Finding{
		Kind: kind, Ranks: j.ids(ranks), Steps: slices.Clone(j.graph.Steps), Caveats: append([]string{}, j.caveats...),
		Lines: []string{}, Causes: []diagnose.Cause{}, Unpriced: true,
	}}
	j.explain(&c, lines...)
	c.Loss = j.lines.Sum(c.lines...)
	for _, rank := range slices.Sorted(slices.Values(ranks))[:min(len(ranks), mostPlaces)] {
		r := j.ranks[rank]
		device := table.Maybe[int]{Value: r.Device.Index, Known: r.Device.Index != capture.None, Reason: "the capture names no device"}
		c.Places = append(c.Places, diagnose.Place{Rank: r.ID, Host: r.Host, Device: device, Files: append([]string{}, r.Files...)})
	}

	var basis []string
	switch {
	case !j.ranks[0].Marked:
		basis = append(basis, "in a capture with no step marks")
		c.doubt("No steps are marked, so the figures may include set-up and pauses between steps.")
	case len(c.Steps) == 1:
		basis = append(basis, "in a single step")
		c.doubt("It rests on a single step; record several to see whether it lasts.")
	}
	if present := len(j.ranks); present < j.Layout.World {
		basis = append(basis, fmt.Sprintf("on %s of %s", text.Integer(int64(present)), text.Plural(j.Layout.World, "rank")))
		if 2*present < j.Layout.World {
			c.doubt("Most ranks are not in the capture, and may behave otherwise.")
		}
	}
	c.basis = strings.Join(basis, " ")
	return c
}

// explain adds to a finding's lines those that take any time.
func (j *job) explain(c *candidate, lines ...account.Line) {
	for _, l := range lines {
		if j.lines[l] > 0 && !slices.Contains(c.lines, l) {
			c.lines, c.Lines = append(c.lines, l), append(c.Lines, l.String())
		}
	}
}

// save gives a finding its saving, which is at most its loss. One too small to mean anything is none.
func (c *candidate) save(saving time.Duration) {
	const least = 0.005
	c.Saving = min(saving, c.Loss, c.step-1)
	if c.Share = float64(c.Saving) / float64(c.step); c.Share < least {
		c.Saving, c.Share = 0, 0
	}
	c.Unpriced = c.Saving == 0
}

// shared starts a finding about a loss that all ranks share. It returns false if there is too little to tell of.
func (j *job) shared(kind diagnose.Kind, saving time.Duration, lines ...account.Line) (candidate, bool) {
	c := j.newCandidate(kind, j.all(j.graph.Replayed), lines...)
	c.save(saving)
	if len(c.lines) > 0 && c.lines[0].Part() == account.Computing {
		c.Loss = c.Saving // the rest of such a line is work that must be done
	}
	return c, c.Share >= thresholds.shared || j.shareOf(c.Loss) >= thresholds.large
}

// straggler starts a finding about ranks that hold up the others. Its loss lies in
// the others' waiting, and in the given lines of the stragglers' own.
func (j *job) straggler(kind diagnose.Kind, ranks []int, saving time.Duration, own ...account.Line) (candidate, bool) {
	c := j.newCandidate(kind, ranks, own...)
	c.Straggler = true
	j.spill(&c, saving)
	c.save(saving)
	least := thresholds.straggler
	if j.keepingUp() != nil {
		least = thresholds.roughStraggler
		c.doubt("Some of the waiting is for ranks that are missing or could not be matched, so the saving is rough.")
	} else if j.graph.HandsOver {
		c.doubt("The pipeline's sends were not recorded, so some waits for other stages stay fixed in the replay, and the saving may be larger.")
	}
	return c, c.Share >= least && len(ranks) > 0
}

// spill adds the lines in which a loss on some ranks shows on the others, until they hold it.
// Known waiting comes first, then what may be waiting, and last the culprits' own computing.
func (j *job) spill(c *candidate, loss time.Duration) {
	maybe := []account.Line{account.Idle(idle.Unexplained), account.Idle(idle.Missing), account.Idle(idle.HostCollective)}
	for _, d := range trace.Dimensions() {
		maybe = append(maybe, account.UnknownWait(d))
	}
	computing := []account.Line{account.BeyondPeak, account.MemoryAndVector, account.Uncounted, account.Recomputation, account.Flops}
	for _, lines := range [][]account.Line{account.Waiting(), maybe, computing} {
		slices.SortStableFunc(lines, func(a, b account.Line) int { return cmp.Compare(j.lines[b], j.lines[a]) })
		for _, l := range lines {
			if rest := loss - j.lines.Sum(c.lines...); rest > 0 && 10*j.lines[l] >= rest {
				j.explain(c, l)
			}
		}
	}
	c.Loss = min(loss, j.lines.Sum(c.lines...))
}

// say writes the finding's sentence: what is wrong, and what the named fix
// is worth. It comes after any call of save, doubt or limit.
func (c *candidate) say(wrong, fixing string) {
	share := text.Percent(c.Share)
	if c.lessProfiler {
		share += " of " + text.Duration(c.step)
	}
	verb := "would save"
	switch {
	case c.stacks != "":
		c.tell(wrong + ", but recording " + c.stacks + " may be the whole cause; give --step-time to estimate a saving")
		return
	case c.Saving == 0:
		c.tell(wrong + "; no saving can be estimated for " + fixing + " alone")
		return
	case c.UpperBound:
		verb = "could save up to"
	case c.Tentative:
		verb = "might save"
	}
	c.tell(fmt.Sprintf("%s; %s %s %s a step (%s)", wrong, fixing, verb, text.Duration(c.Saving), share))
}

// tell makes a sentence the finding's, after what it rests on.
func (c *candidate) tell(sentence string) {
	if c.basis != "" {
		sentence = c.basis + ", " + sentence
	}
	c.Text = upperFirst(sentence) + "."
}

func upperFirst(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	return string(unicode.ToUpper(first)) + s[size:]
}

// doubt marks a finding as tentative, and says why.
func (c *candidate) doubt(why string) {
	c.Tentative = true
	c.Caveats = append([]string{why}, c.Caveats...)
}

// limit marks a saving as an upper bound, and says why.
func (c *candidate) limit(why string) {
	c.UpperBound = true
	c.Caveats = append([]string{why}, c.Caveats...)
}

func (c *candidate) evidencef(format string, args ...any) {
	c.Evidence = append(c.Evidence, fmt.Sprintf(format, args...))
}

// where names ranks, with their host if they share one: "rank 3 (host a7, device 3)".
func (c *candidate) where() string {
	name := text.Ranks(c.Ranks)
	host := c.Places[0].Host
	if host == "" || len(c.Places) < len(c.Ranks) || slices.ContainsFunc(c.Places, func(p diagnose.Place) bool { return p.Host != host }) {
		return name
	}
	name += " (host " + text.Truncate(text.Clean(host), 40)
	if d := c.Places[0].Device; len(c.Places) == 1 && d.Known {
		name += fmt.Sprint(", device ", d.Value)
	}
	return name + ")"
}

// either returns the first wording for a finding about one rank, and the second for several.
func (c *candidate) either(one, several string) string {
	if len(c.Ranks) == 1 {
		return one
	}
	return several
}

// times spells a ratio, as in "1.6 times".
func times(ratio float64) string {
	switch {
	case ratio < 1.5:
		return fmt.Sprintf("%.2f times", ratio)
	case ratio < 10:
		return fmt.Sprintf("%.1f times", ratio)
	}
	return text.Number(math.Round(ratio)) + " times"
}

// between spells a time that differs from rank to rank as a range, unless its ends read alike.
func between(least, most time.Duration) string {
	const alike = 0.02
	if float64(most-least) <= alike*float64(most) {
		return text.Duration(least + (most-least)/2)
	}
	return text.Duration(least) + " to " + text.Duration(most)
}

func rangeOf(values []time.Duration) string { return between(slices.Min(values), slices.Max(values)) }

// ofStep spells a time with its share of the step.
func (j *job) ofStep(d time.Duration) string {
	return fmt.Sprintf("%s a step (%s)", text.Duration(d), text.Percent(float64(d)/float64(j.Step.Total)))
}

// quoted sets a name from the trace apart from the sentence around it. A Python frame loses its folders, and keeps its line.
func quoted(name string) string {
	if file, rest, isFrame := strings.Cut(name, ".py("); isFrame {
		return "`" + text.Truncate(text.Clean(file[strings.LastIndexAny(file, `/\`)+1:]+".py("+rest), nameWidth) + "`"
	}
	return "`" + text.Short(text.Clean(name), nameWidth) + "`"
}

// onEach spells the time that some lines take on each rank: one figure if it holds for all, or else their range.
func (j *job) onEach(lines ...account.Line) string {
	return rangeOf(j.ofRanks(slices.Concat(j.stages...), lines...)) + " a step"
}
