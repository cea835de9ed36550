// Package compare accounts for the change in step time between two runs.
package compare

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/present"
	"github.com/rankbook/rankbook/analysis/internal/results"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// parts divides a step time into named parts that add up to it exactly.
type parts map[string]time.Duration

// The parts that are not computing. The brackets keep them apart from any operator's name.
const (
	communicationPart = "(exposed communication)"
	copyPart          = "(copies)"
	freePart          = "(free)"
	computingPart     = "(computing)"
	unrecordedPart    = "(computing without recorded kernels)"
)

// Run accounts for the change in step time between two runs, which may
// differ in device and size. Each account is of the mean rank.
func Run(before, after *results.Job) (*diagnose.Comparison, error) {
	for i, j := range []*results.Job{before, after} {
		if j.Steps.Time.Mean <= 0 {
			return nil, errors.New("the run " + []string{"before", "after"}[i] + " has no complete step that takes time; record at least one whole step")
		}
	}
	operatorsBefore, operatorsAfter := operatorAccount(before), operatorAccount(after)
	c := &diagnose.Comparison{
		Schema: present.SchemaVersion, Before: run(before), After: run(after), Change: after.Steps.Time.Mean - before.Steps.Time.Mean,
		ByLine: setAgainst(lineAccount(before), lineAccount(after)), Savings: outcomes(before, after),
		ByBound:     setAgainst(boundAccount(before), boundAccount(after)),
		ByDimension: setAgainst(dimensionAccount(before), dimensionAccount(after)),
		ByStage:     setAgainst(stageAccount(before), stageAccount(after)),
		ByOperator:  setAgainst(operatorsBefore, operatorsAfter),
	}
	c.Share = float64(c.Change) / float64(c.Before.StepTime)
	c.Headline = headline(c, (before.Account.Job[account.Flops] > 0) == (after.Account.Job[account.Flops] > 0))
	c.Notes = comparisonNotes(c, before, after)
	doubtWholeRecordings(c, before, after)
	return c, nil
}

func run(j *results.Job) diagnose.Run {
	return diagnose.Run{
		Sources: append([]string{}, j.Sources...), Device: j.Bounds.Devices.Usual.Name, Layout: j.Layout.Layout.Sizes.String(), World: j.Layout.Layout.World,
		Ranks: len(j.Steps.Ranks), Steps: j.Steps.Time.Count, StepTime: j.Steps.Time.Mean, Synthetic: j.Steps.Synthetic(),
	}
}

// share divides total in proportion to weights, and adds the parts to the
// account. Rounding goes to the largest. With no weights, all goes to otherwise.
func (a parts) share(total time.Duration, weights parts, otherwise string) parts {
	var sum time.Duration
	largest := otherwise
	names := slices.Sorted(maps.Keys(weights))
	for _, name := range names {
		if sum += weights[name]; weights[name] > weights[largest] {
			largest = name
		}
	}
	rest := total
	for _, name := range names {
		if sum > 0 {
			part := time.Duration(math.Floor(float64(total) * float64(weights[name]) / float64(sum)))
			a[name], rest = a[name]+part, rest-part
		}
	}
	a[largest] += rest
	return a
}

// besideComputing returns the account of all in a step but computing, and the computing time.
func besideComputing(j *results.Job) (parts, time.Duration) {
	s := j.Steps.Split
	return parts{communicationPart: s.Communication, copyPart: s.Copy, freePart: s.Free}, s.Computing
}

func boundAccount(j *results.Job) parts {
	b := j.Bounds.StepBreakdown()
	return parts{
		"memory": b.Memory, "mma": b.MMA, "gp": b.GP, "unknown": b.Unknown,
		"communication": b.Communication, "copy": b.Copy, "free": b.Free,
	}
}

func dimensionAccount(j *results.Job) parts {
	s, blocking := j.Steps.Split, parts{}
	for _, cost := range j.Comm.Model.PerStep.Costs {
		blocking[cost.Dimension.String()] = cost.Blocking
	}
	return parts{computingPart: s.Computing, copyPart: s.Copy, freePart: s.Free}.share(s.Communication, blocking, trace.Other.String())
}

func stageAccount(j *results.Job) parts {
	stages := parts{}
	for _, r := range j.Steps.Ranks {
		stage := fmt.Sprint("stage ", j.Layout.Layout.Coord(r.ID).PP)
		stages[stage] += r.UsualStep().Computing
	}
	a, computing := besideComputing(j)
	return a.share(computing, stages, computingPart)
}

// operatorAccount leaves shapes aside, as they change with the batch and the layout.
func operatorAccount(j *results.Job) parts {
	operators := parts{}
	var withKernels time.Duration
	for _, r := range j.Steps.Ranks {
		if r.SummaryOnly() {
			operators[unrecordedPart] += r.UsualStep().Computing
		} else if r.UsualSteps() > 0 {
			withKernels++
		}
	}
	for _, o := range j.Bounds.Operators {
		operators[cmp.Or(o.Within, o.Name)] += o.PerStep * withKernels
	}
	a, computing := besideComputing(j)
	return a.share(computing, operators, unrecordedPart)
}

// setAgainst pairs two accounts, largest change first.
func setAgainst(before, after parts) []diagnose.Part {
	names := maps.Clone(before)
	maps.Copy(names, after)
	list := make([]diagnose.Part, 0, len(names))
	for name := range names {
		if before[name] != 0 || after[name] != 0 {
			list = append(list, diagnose.Part{Name: name, Before: before[name], After: after[name], Change: after[name] - before[name]})
		}
	}
	slices.SortFunc(list, func(a, b diagnose.Part) int {
		return cmp.Or(cmp.Compare(b.Change.Abs(), a.Change.Abs()), cmp.Compare(b.Before, a.Before), cmp.Compare(a.Name, b.Name))
	})
	return list
}

// headline explains the change by the account's lines. Unless flops are known in
// both runs or in neither, the lines of computing would move for that reason alone, and are taken together.
func headline(c *diagnose.Comparison, likeLines bool) string {
	if c.Change == 0 {
		return "The step time is unchanged at " + text.Duration(c.Before.StepTime) + "."
	}
	const tooSmall = 0.001 // of a step: no two runs agree more closely
	if math.Abs(c.Share) < tooSmall {
		return fmt.Sprintf("The step time is all but unchanged at %s: the runs differ by %s.", text.Duration(c.After.StepTime), text.Duration(c.Change.Abs()))
	}
	moved := func(d time.Duration, up, down string) string {
		if d < 0 {
			up = down
		}
		return up + " " + text.Duration(d.Abs())
	}
	before, after := parts{}, parts{}
	for _, p := range c.ByLine {
		for l := range account.LineCount {
			if l.String() == p.Name && l.Part() == account.Computing && !likeLines {
				p.Name = account.Computing
			}
		}
		before[p.Name], after[p.Name] = before[p.Name]+p.Before, after[p.Name]+p.After
	}
	lines := setAgainst(before, after)
	var causes []string
	for _, p := range lines[:min(len(lines), 3)] {
		if p.Change.Abs() >= lines[0].Change.Abs()/10 {
			causes = append(causes, "“"+p.Name+"” "+moved(p.Change, "grew by", "shrank by"))
		}
	}
	return fmt.Sprintf("The step %s (%s), from %s to %s: %s.", moved(c.Change, "got slower by", "got faster by"), text.Percent(math.Abs(c.Share)),
		text.Duration(c.Before.StepTime), text.Duration(c.After.StepTime), strings.Join(causes, ", "))
}

func comparisonNotes(c *diagnose.Comparison, before, after *results.Job) []string {
	notes := []string{}
	notef := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	var shared, all time.Duration
	for _, p := range c.ByOperator {
		if !slices.Contains([]string{communicationPart, copyPart, freePart, unrecordedPart}, p.Name) {
			if all += p.Before + p.After; p.Before > 0 && p.After > 0 {
				shared += p.Before + p.After
			}
		}
	}
	switch {
	case shared == 0:
		notef("The runs share no operators, so the account by operator only lists each run's own; check that they are runs of one model.")
	case shared < all/2:
		notef("Only %s of the computing is in operators that both runs have; the rest may be the same work under other names.", text.Percent(float64(shared)/float64(all)))
	}
	if c.Before.World != c.After.World {
		notef("The runs have %s and %s, so a step may not be the same amount of work in both.", text.Plural(c.Before.World, "rank"), text.Integer(int64(c.After.World)))
	}
	if b, a := before.Layout.Layout.PP, after.Layout.Layout.PP; b != a {
		notef("The runs have %s and %d, so stages of one number hold different layers.", text.Plural(b, "stage"), a)
	}
	b, a := before.Steps.Time, after.Steps.Time
	switch {
	case c.Change == 0:
	case b.Count == 1 || a.Count == 1:
		notef("A run with a single step cannot show how much of the change is chance.")
	case (b.Min <= a.Median && a.Median <= b.Max) || (a.Min <= b.Median && b.Median <= a.Max):
		notef("The change lies within the spread of the steps (%s to %s before, %s to %s after), and may be chance.",
			text.Duration(b.Min), text.Duration(b.Max), text.Duration(a.Min), text.Duration(a.Max))
	}
	for i, j := range []*results.Job{before, after} {
		side := []string{"before", "after"}[i]
		for _, o := range j.Diagnosis.OneOffs {
			if !o.StartSkew {
				notef("The run %s has a one-off that is left out: %s", side, o.Text)
			}
		}
		if missing := len(j.Layout.Tree.Root.Missing()); missing > 0 {
			notef("The run %s lacks %s of its %s.", side, text.Integer(int64(missing)), text.Plural(j.Layout.Layout.World, "rank"))
		}
		if j.Steps.Synthetic() {
			notef("The run %s is synthetic.", side)
		}
	}
	if before.Steps.Overhead.WithStack || after.Steps.Overhead.WithStack {
		notef("Python stacks were recorded, which slows the host, so a change in idle time may be the profiler's doing.")
	}
	return notes
}

func lineAccount(j *results.Job) parts {
	lines := parts{}
	for _, line := range j.Account.Of() {
		lines[line.Name] = line.Time
	}
	return lines
}

// outcomes sets each finding's estimated saving beside what its lines really lost.
func outcomes(before, after *results.Job) []diagnose.Outcome {
	was, is := lineAccount(before), lineAccount(after)
	list := []diagnose.Outcome{}
	// A finding's loss fills its lines in turn. Findings that share a line share its change by how much of it they hold.
	claims, claimed := make([][]time.Duration, len(before.Diagnosis.Findings)), map[string]time.Duration{}
	for i, f := range before.Diagnosis.Findings {
		left := f.Loss
		for _, line := range f.Lines {
			claim := min(left, was[line])
			claims[i], claimed[line], left = append(claims[i], claim), claimed[line]+claim, left-claim
		}
	}
	for i, f := range before.Diagnosis.Findings {
		if len(f.Lines) == 0 || f.Loss == 0 {
			continue
		}
		o := diagnose.Outcome{
			Kind: f.Kind, Title: f.Title, Lines: slices.Clone(f.Lines),
			Estimated: table.Maybe[time.Duration]{Value: f.Saving, Known: f.Saving > 0, Reason: "no saving was estimated"},
		}
		for n, line := range f.Lines {
			share := 1.0
			if claimed[line] > 0 {
				share = float64(claims[i][n]) / float64(claimed[line])
			}
			o.Real += time.Duration(math.Round(share * float64(was[line]-is[line])))
		}
		o.Remains = slices.ContainsFunc(after.Diagnosis.Findings, func(g diagnose.Finding) bool {
			return g.Kind == f.Kind && g.Dimension == f.Dimension && 10*g.Loss >= f.Loss && slices.ContainsFunc(g.Lines, func(line string) bool { return slices.Contains(f.Lines, line) })
		})
		list = append(list, o)
	}
	return list
}
