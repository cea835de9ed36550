package content

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/internal/text"
)

// OneOff is time that was seen once. It becomes days or money only if the user says how often it comes.
type OneOff struct {
	Text, How string
	Time      time.Duration
}

// oneOffs returns those that the job itself has, the longest first.
func (r *Report) oneOffs() []OneOff {
	all := slices.DeleteFunc(r.Job.OneOffList(), func(o diagnose.OneOff) bool { return o.StartSkew })
	slices.SortStableFunc(all, func(a, b diagnose.OneOff) int { return cmp.Compare(b.Time, a.Time) })
	var shown []OneOff
	for _, o := range all {
		shown = append(shown, OneOff{plainly(o.Text), how(o.Remedy), o.Time})
	}
	return shown
}

// besideTheStep reports a finding about a one-off whose rate the user gave. Its time comes on top of the usual step.
func besideTheStep(f diagnose.Finding) bool {
	return f.Kind == diagnose.UnusualStep && len(f.Lines) == 0 && !f.Unpriced
}

// whole returns the mean step with the one-offs, of which days and money are made.
func (s step) whole() time.Duration { return s.Total() + s.oneOffs }

func (s step) shareOfWhole(d time.Duration) float64 { return float64(d) / float64(s.whole()) }

// saves returns the share of all the job's time that a finding's fix saves.
func (s step) saves(f diagnose.Finding) float64 {
	switch {
	case besideTheStep(f):
		return s.shareOfWhole(f.Saving)
	case s.oneOffs > 0:
		return f.Share * s.shareOfWhole(s.Total())
	}
	return f.Share
}

// WithOneOffs adds the one-offs whose rate was given to a plan's pauses, as a plan knows only the usual step.
func WithOneOffs(job *analysis.Job, in plan.Inputs) plan.Inputs {
	// Pauses that are not possible stay as they were given, for the plan to refuse.
	if s := unprofiledStep(job); s.oneOffs > 0 && in.Checkpoints >= 0 && in.Pauses() < 1 {
		in.Checkpoints += (1 - in.Pauses()) * s.shareOfWhole(s.oneOffs)
	}
	return in
}

// OneOffsTitle says whether the first page's figures count the longest one-off.
func (r *Report) OneOffsTitle() string {
	if slices.ContainsFunc(r.Findings, func(f Finding) bool {
		return besideTheStep(f.Finding) && slices.ContainsFunc(f.Evidence, func(e string) bool { return plainly(e) == r.OneOffs[0].Text })
	}) {
		return "Seen once, and counted as coming every " + text.Plural(r.Job.Options().OneOffEvery, "step") + " in the hours, dates and costs above"
	}
	return "Seen once, and not counted in any figure above"
}

// longOneOff mentions one-offs that are counted, or one that is too long to leave to the foot of the page.
func (r *Report) longOneOff(s step) string {
	switch {
	case s.oneOffs > 0:
		return " On top of that, one-off delays take " + text.Percent(s.shareOfWhole(s.oneOffs)) + " of all the time, at the rate given."
	case len(r.OneOffs) == 0 || 2*r.OneOffs[0].Time < s.Total():
		return ""
	}
	return " A one-off delay of " + text.Duration(r.OneOffs[0].Time) + " is counted apart."
}
