package findsteps

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/internal/text"
)

// ByName takes each host range of that name as a step, in place of any that are
// marked. The name may be followed by the step's number, and * stands for anything.
func ByName(ranks []*capture.Rank, name string) (Result, error) {
	pattern, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(name)), `\*`, `.*?`) + `[ _#:=.(\[-]*(\d{1,9})?[)\]]?$`)
	if err != nil {
		return Result{}, errors.New("the step name is not valid text; type it as the trace shows it")
	}
	result := Result{Note: fmt.Sprintf("The steps are the ranges named %q.", name)}
	for _, r := range ranks {
		out := withSteps(r, rangesOf(r, pattern))
		if len(out.Steps) == 0 {
			return Result{}, fmt.Errorf("rank %d has no range named %q; %s", r.ID, name, suggest(r))
		}
		if owned(out) == 0 {
			return Result{}, fmt.Errorf("rank %d launched no device work in its ranges named %q; %s", r.ID, name, suggest(r))
		}
		result.Ranks = append(result.Ranks, out)
	}
	return result, nil
}

// numberedStep wants the number, since a bare "step" is as often the optimizer's.
var numberedStep = regexp.MustCompile(`(?i)^(?:(?:train|training|global)[ _-]?)?(?:step|iter|iteration)[ _#:=.(\[-]*(\d{1,9})[)\]]?$`)

// byNumberedRanges takes ranges such as "iteration 12" as the steps, if they hold most of every rank's work.
func byNumberedRanges(ranks []*capture.Rank) (Result, bool) {
	var result Result
	for _, r := range ranks {
		steps := rangesOf(r, numberedStep)
		if len(steps) == 0 {
			return Result{}, false
		}
		out := withSteps(r, steps)
		if owned(out) < limits.covered {
			return Result{}, false
		}
		result.Ranks = append(result.Ranks, out)
	}
	names := ranks[0].HostSide.Names
	result.Note = fmt.Sprintf("The steps are taken to be the ranges named like %q; --step-name chooses others.", names[slices.IndexFunc(names, numberedStep.MatchString)])
	return result, true
}

// owned returns the share of a rank's events that are in a step.
func owned(r *capture.Rank) float64 {
	n := 0
	for _, s := range r.Events.Step {
		if s != capture.None {
			n++
		}
	}
	return float64(n) / float64(max(1, r.Events.Len()))
}

// rangesOf returns the outermost annotations that match. They own what any thread launches
// until the next begins, since the backward pass runs on another thread than the loop.
func rangesOf(r *capture.Rank, pattern *regexp.Regexp) []step {
	h := &r.HostSide
	matches := make([][]string, len(h.Names))
	for i, name := range h.Names {
		matches[i] = pattern.FindStringSubmatch(name)
	}
	byLaunch := slices.ContainsFunc(r.Events.Flags, func(f capture.Flags) bool { return f&capture.Launched != 0 })
	var steps []step
	numbered := true
	for _, span := range h.Spans {
		match, last := matches[span.Name], len(steps)-1
		if match == nil || span.Kind != capture.AnnotationSpan {
			continue
		}
		if last >= 0 && span.Start < steps[last].Host.End { // nested, or marked on two threads
			steps[last].Host.End = max(steps[last].Host.End, span.End)
			continue
		}
		number, err := strconv.Atoi(match[1])
		numbered = numbered && err == nil && (last < 0 || number > steps[last].Number)
		steps = append(steps, step{Step: capture.Step{Number: number, Host: capture.Span{Start: span.Start, End: span.End}}, byLaunch: byLaunch})
	}
	for i := range steps {
		s := &steps[i]
		if s.owns = (capture.Span{Start: s.Host.Start, End: s.Host.End + 1}); i+1 < len(steps) {
			s.owns.End = steps[i+1].Host.Start
		}
		if !numbered {
			s.Number = i + 1
		}
	}
	return steps
}

// suggest names the ranges that take most of a rank's time, as a step does.
func suggest(r *capture.Rank) string {
	h := &r.HostSide
	total := map[string]float64{}
	for i, span := range h.Spans {
		if span.Kind == capture.AnnotationSpan {
			total[cmp.Or(strings.TrimRight(h.Name(i), " _#:=.-0123456789"), h.Name(i))] += float64(span.End - span.Start)
		}
	}
	if len(total) == 0 {
		return "it has no named ranges at all: " + cmp.Or(r.Format.HowTo.Steps, "leave the step name out")
	}
	names := slices.SortedFunc(maps.Keys(total), func(a, b string) int { return cmp.Or(cmp.Compare(total[b], total[a]), cmp.Compare(a, b)) })
	names = names[:min(len(names), 5)]
	for i, name := range names {
		names[i] = strconv.Quote(text.Truncate(name, 60))
	}
	return "its longest are " + strings.Join(names, ", ")
}
