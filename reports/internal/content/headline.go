package content

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/ranking"
	"github.com/rankbook/rankbook/internal/text"
)

// step is one step of the job, less the profiler's own cost where that is known.
type step struct {
	roofline.Breakdown
	overhead time.Duration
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
	return s
}

func (s step) share(d time.Duration) float64 { return float64(d) / float64(s.Total()) }

// wholePercent spells a share for a sentence, where a decimal would claim too much.
func wholePercent(share float64) string {
	if share < 0.01 || share > 0.99 {
		return text.Percent(share)
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func (r *Report) verdict(s step) string {
	subject := "The accelerators compute"
	if len(r.Job.Ranks()) == 1 {
		subject = "The recorded accelerator computes"
	}
	sentence := fmt.Sprintf("%s for %s of the time", subject, wholePercent(s.share(s.Computing())))
	if s.idleUnpriced && s.share(s.Free) > 0.25 {
		return sentence + ", but the way this job was recorded slows it greatly, so record it again before acting on the idle time."
	}
	findings := r.Job.Diagnosis()
	if len(findings) == 0 {
		return sentence + ", and no single cause of lost time stands out."
	}
	f := findings[ranking.ByImportance(findings)[0]]
	if f.Loss == 0 {
		return sentence + ", and " + lowerFirst(f.Title) + "."
	}
	opening := "the main problem is"
	if f.Tentative {
		opening = "the main problem seems to be"
	}
	worth := fmt.Sprintf("and fixing it would save %s%s", upTo(f), wholePercent(f.Share))
	if f.Saving == 0 {
		worth = "which takes " + wholePercent(s.share(f.Loss))
	}
	return fmt.Sprintf("%s; %s that %s, %s of each step.", sentence, opening, lowerFirst(strings.TrimSuffix(f.Title, ".")), worth)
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

	var notes []string
	switch {
	case s.overhead > 0:
		notes = append(notes, fmt.Sprintf("Recording added %s of idle time to each step, which is left out here.", text.Duration(s.overhead)))
	case s.idleUnpriced:
		notes = append(notes, "This kind of recording slows a job greatly and shows as idle time, so idle time is given no cost.")
	case s.idleInDoubt && s.share(s.Free) >= 0.05:
		notes = append(notes, "Recording slows a job, so some of the idle time may not be there in a normal run.")
	}
	if c := r.Job.Coverage(); float64(c.Name) >= 0.1*float64(c.Total()) && c.Name > 0 {
		notes = append(notes, fmt.Sprintf("The kind of computing is a best guess for %s of it.", wholePercent(float64(c.Name)/float64(c.Total()))))
	}
	return parts, strings.Join(notes, " ")
}

// Action is a finding as a manager reads it.
type Action struct {
	Finding      int // its index in Job.Diagnosis
	Title, Text  string
	Worth        string   // as in "up to 13%", of the step
	WorthInUnits []string // the same in time, device-hours and money
	Doubt        string   // why to check it first, if there is a reason
}

func (r *Report) actions() ([]Action, string) {
	const most = 3
	var actions []Action
	findings := r.Job.Diagnosis()
	for _, i := range ranking.ByImportance(findings)[:min(most, len(findings))] {
		f := findings[i]
		a := Action{Finding: i, Title: f.Title, Text: f.Action, Worth: upTo(f) + wholePercent(f.Share)}
		a.WorthInUnits = []string{text.Duration(f.Saving) + " a step"}
		switch {
		case f.Saving == 0:
			a.Worth, a.WorthInUnits, a.Doubt = text.Unknown, nil, "No saving can be estimated from this recording."
		case f.Unpriced:
			a.Doubt = "Given no cost, as the recording itself may be the cause."
		case f.Tentative:
			a.Doubt = "This is uncertain: have it confirmed before acting on it."
		}
		if !f.Unpriced {
			hours := r.hoursPerDay(f.Share)
			a.WorthInUnits = append(a.WorthInUnits, rounded(hours)+" device-hours a day")
			if r.Price > 0 {
				a.WorthInUnits = append(a.WorthInUnits, "worth "+r.money(amount(hours*r.Price))+" a day")
			}
		}
		actions = append(actions, a)
	}
	switch len(actions) {
	case 0:
		return nil, "Nothing in this recording costs enough to be worth acting on."
	case 1:
		return actions, ""
	}
	return actions, "Each saving is for that change alone. They overlap, so do not add them up."
}

// hoursPerDay turns a share of the step into device-hours for a job that runs all day.
func (r *Report) hoursPerDay(share float64) float64 {
	return share * 24 * float64(r.Job.Layout().World)
}

// rounded keeps three significant digits: more would claim what a short capture cannot give.
func rounded(v float64) string {
	if v >= 1000 {
		unit := math.Pow(10, math.Floor(math.Log10(v))-2)
		v = math.Round(v/unit) * unit
	}
	return text.Number(v)
}

// amount spells money in whole units, or with two decimals when it is small.
func amount(v float64) string {
	switch {
	case v == 0:
		return "0"
	case v < 9.995:
		return fmt.Sprintf("%.2f", v)
	case v < 1000:
		return text.Integer(int64(math.Round(v)))
	}
	return rounded(v)
}

// money puts a symbol before an amount, and a code after it.
func (r *Report) money(amount string) string {
	if last, _ := utf8.DecodeLastRuneInString(r.Currency); unicode.Is(unicode.Sc, last) {
		return r.Currency + amount
	}
	return strings.TrimSpace(amount + " " + r.Currency)
}
