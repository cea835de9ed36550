package content

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/roofline"
	jobchart "github.com/rankbook/rankbook/internal/chart/job"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// step is one step of the job, less the profiler's own cost where that is known.
type step struct {
	roofline.Breakdown
	overhead time.Duration
	// given is the step time that the user measured, if the profiler's cost does not bring the recorded one to it.
	given time.Duration
	// oneOffs is what those whose rate the user gave add to the mean step. It is no part of the breakdown.
	oneOffs time.Duration
	// missing and startUp are the parts of the free time that a running job is not known to lose.
	missing, startUp time.Duration
	// idleInDoubt says that free time may be the profiler's, and idleUnpriced that it most likely is.
	idleInDoubt, idleUnpriced bool
}

func unprofiledStep(job *analysis.Job) step {
	o := job.Overhead()
	s := step{
		Breakdown: job.StepBreakdown(), overhead: o.PerStep.Value,
		idleInDoubt: !o.PerStep.Known, idleUnpriced: !o.PerStep.Known && o.WithStack,
	}
	s.Free -= s.overhead
	if given := job.Options().StepTime; given > 0 && (given-s.Total()).Abs() > given/200 {
		s.given = given
	}
	for _, f := range job.Diagnosis() {
		if besideTheStep(f) {
			s.oneOffs += f.Loss
		}
	}
	for _, line := range job.Account() {
		switch line.Name {
		case jobchart.MissingLine:
			s.missing = line.Time
		case jobchart.StartUpLine:
			s.startUp = line.Time
		}
	}
	return s
}

func (s step) share(d time.Duration) float64 { return float64(d) / float64(s.Total()) }

// misleads reports a recording that does not show the running job.
func (s step) misleads() bool { return s.missing+s.startUp > s.Total()/4 }

// wholePercent spells a share for a sentence, where a decimal would claim too much.
func wholePercent(share float64) string {
	if share < 0.01 || share > 0.99 {
		return text.Percent(share)
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// largestLoss returns the step of the waterfall that most deserves the headline, if any is worth a mention.
// Computing is mostly needed, so it counts only as far as a finding calls it lost.
func (r *Report) largestLoss() (largest jobchart.Drop, ok bool) {
	const worthSaying = 0.02 // of a step
	var most time.Duration
	for _, d := range r.Waterfall {
		loss := d.Time
		if !d.Use.Lost() {
			loss = 0
			for _, f := range r.Findings {
				if explains(f.Finding, d) && !f.Straggler { // what a straggler costs shows as the others' waiting
					loss = max(loss, min(f.Loss, d.Time))
				}
			}
		}
		if loss > most && d.Share*float64(loss)/float64(d.Time) >= worthSaying {
			largest, most = d, loss
		}
	}
	return largest, most > 0
}

func explains(f diagnose.Finding, d jobchart.Drop) bool {
	return f.Loss > 0 && slices.ContainsFunc(f.Lines, func(line string) bool { return slices.Contains(d.Lines, line) })
}

// thin reports whether the capture is too small to speak for the job: one step, or at most half of the ranks.
func (r *Report) thin() bool {
	return r.Job.StepTime().Count <= 1 || 2*len(r.Job.Ranks()) <= r.Job.Layout().World
}

// verdict is about the largest loss, and quotes the waterfall's own figure for it.
func (r *Report) verdict(s step) string {
	subject := "The accelerators compute"
	if len(r.Job.Ranks()) == 1 {
		subject = "The recorded accelerator computes"
	}
	opening := fmt.Sprintf("%s for %s of the time", subject, text.Percent(s.share(s.Computing())))
	if s.oneOffs > 0 {
		opening = strings.TrimSuffix(opening, "the time") + "a usual step"
	}
	loss, ok := r.largestLoss()
	is := func(doubt bool) string {
		if doubt || r.thin() {
			return "seems to be"
		}
		return "is"
	}
	switch { // idle time, where there is any, is the waterfall's first step
	case s.missing > s.Total()/4:
		return fmt.Sprintf("Work seems to be missing from this recording: it shows nothing for %s of a step, though for much of that the program "+
			"waits for the accelerator to finish. Record the job again before acting on it.", text.Percent(r.Waterfall[0].Share))
	case s.startUp > s.Total()/4:
		return fmt.Sprintf("This recording seems to show the program starting up, which happens only once, and nothing runs for %s of it. "+
			"Record the job again after it has warmed up.", text.Percent(r.Waterfall[0].Share))
	case s.idleUnpriced && s.share(s.Free) > 0.25:
		return opening + ", but the way this job was recorded slows it greatly, so record it again before acting on the idle time."
	case !ok && len(r.Findings) > 0 && r.Findings[0].Loss == 0:
		return opening + ", and " + lowerFirst(r.Findings[0].Title) + "."
	case !ok:
		return opening + ", and no single cause of lost time stands out."
	}

	var cause *Finding
	if i := slices.IndexFunc(r.Findings, func(f Finding) bool { return explains(f.Finding, loss) }); i >= 0 {
		cause = &r.Findings[i]
	}
	if !loss.Use.Lost() {
		return fmt.Sprintf("%s. The largest loss %s within that computing: %s%s.", opening, is(cause.Tentative), lowerFirst(cause.Title), r.fixing(cause, loss))
	}
	verdict := fmt.Sprintf("%s. The largest loss, %s, %s %s", opening, text.Percent(loss.Share), is(false), lowerFirst(loss.Label))
	if _, turn := jobchart.UseOf(jobchart.BubbleLine); loss.Detail == turn {
		verdict += " in the pipeline"
	} else if loss.Detail == "mostly "+turn {
		verdict += ", mostly in the pipeline"
	}
	if cause == nil {
		return verdict + "."
	}
	switch cause.Kind {
	case diagnose.Unexplained:
		return verdict + ", and the recording does not show why."
	case diagnose.PipelineBubble, diagnose.ExposedCommunication, diagnose.ExposedCopy, diagnose.LargeLine: // their titles would say the same again
		return verdict + r.fixing(cause, loss) + "."
	default:
	}
	which, what := "The main cause", lowerFirst(cause.Title)
	if 2*cause.Loss < loss.Time {
		which = "One cause"
	}
	if cause.Kind == diagnose.SlowHost && len(cause.Causes) > 0 && cause.Causes[0].Kind != "span" {
		what += ", most of all in " + programPart(cause.Causes[0])
	}
	return fmt.Sprintf("%s. %s %s that %s%s.", verdict, which, is(cause.Tentative), what, r.fixing(cause, loss))
}

// fixing ends a sentence with what a finding's fix is worth, if that is known.
func (r *Report) fixing(f *Finding, loss jobchart.Drop) string {
	if f.Saving == 0 || f.Unpriced {
		return ""
	}
	would := "would"
	if f.Tentative || r.thin() {
		would = "might"
	} else if f.UpperBound {
		would = "could"
	}
	clause := fmt.Sprintf("; a fix %s save %s of each step", would, f.Worth)
	if f.Saving <= loss.Time {
		return clause
	}
	// A saving above the loss that was just named needs its reason.
	for _, other := range r.Waterfall {
		switch {
		case other.Use == loss.Use || !explains(f.Finding, other):
		case other.Use.Lost():
			return clause + ", as it also cuts the time spent " + lowerFirst(other.Label)
		default:
			return clause + ", as it also shortens the computing"
		}
	}
	return clause
}

func upTo(f diagnose.Finding) string {
	if f.UpperBound {
		return "up to "
	}
	return ""
}

func lowerFirst(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	return string(unicode.ToLower(first)) + s[size:]
}

// Part is one use of a step's time, labelled in plain words.
type Part struct {
	palette.Category
	Time      time.Duration
	Share     float64
	Computing bool
}

func (r *Report) parts(s step) ([]Part, string) {
	var parts []Part
	add := func(c palette.Category, label string, d time.Duration, computing bool) {
		if c.Label = label; d > 0 {
			parts = append(parts, Part{c, d, s.share(d), computing})
		}
	}
	add(palette.MMA, "Computing: matrix arithmetic", s.MMA, true)
	add(palette.GP, "Computing: other arithmetic", s.GP, true)
	add(palette.Memory, "Computing: held back by memory speed", s.Memory, true)
	add(palette.Unknown, "Computing: details not recorded", s.Unknown, true)
	add(palette.Communication, "Exchanging data or waiting for each other", s.Communication, false)
	add(palette.Copy, "Copying data", s.Copy, false)
	add(palette.Free, "Idle", s.Free, false)

	notes := []string{s.idleNote()}
	if c := r.Job.Coverage(); float64(c.Name) >= 0.1*float64(c.Total()) && c.Name > 0 {
		notes = append(notes, fmt.Sprintf("The kind of computing is a best guess for %s of it.", wholePercent(float64(c.Name)/float64(c.Total()))))
	}
	return parts, strings.TrimSpace(strings.Join(notes, " "))
}

// idleNote says what recording did to the idle time.
func (s step) idleNote() string {
	switch {
	case s.given > 0 && s.given < s.Total():
		return fmt.Sprintf("You measured %s a step without recording. Leaving out idle time (%s) explains only part of the gap, so every figure here rests on %s, "+
			"and the real job may lose less and finish sooner.", text.Duration(s.given), text.Duration(s.overhead), text.Duration(s.Total()))
	case s.given > 0:
		return fmt.Sprintf("You measured %s a step without recording, but the recorded steps are shorter. Every figure here rests on their %s, "+
			"so the real job may lose more and finish later.", text.Duration(s.given), text.Duration(s.Total()))
	case s.overhead > 0:
		return fmt.Sprintf("Recording added %s of idle time to each step, which is left out here.", text.Duration(s.overhead))
	case s.idleUnpriced:
		return "This kind of recording slows a job greatly and shows as idle time, so idle time is given no cost."
	case s.idleInDoubt && s.share(s.Free) >= 0.05:
		return "Recording slows a job, so some of the idle time may not be there in a normal run."
	}
	return ""
}
