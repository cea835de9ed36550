package content

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Figure is one of the few numbers that lead every report.
type Figure struct {
	Key   string // computing_share, peak_share, step_time, lost_device_hours or lost_money
	Label string
	// Value is the figure as shown, or a dash. Qualifier, such as "up to", goes before it.
	Qualifier, Value string
	// Note is a few words to show below it, such as why it is unknown, and Help its definition.
	Note, Help string
	Number     table.Maybe[float64]
	Unit       table.Unit
}

// Shown returns the value with its qualifier.
func (f Figure) Shown() string { return strings.TrimSpace(f.Qualifier + " " + f.Value) }

func (r *Report) figures(s step) []Figure {
	figures := []Figure{computingFigure(s), r.peakFigure(), r.stepFigure(s), r.lossFigure(s)}
	if r.Price > 0 {
		figures = append(figures, r.moneyFigure(figures[3]))
	}
	for i, f := range figures {
		if !f.Number.Known {
			figures[i].Qualifier, figures[i].Value = "", text.Unknown
		}
	}
	return figures
}

func computingFigure(s step) Figure {
	share := s.share(s.Computing())
	f := Figure{
		Key: "computing_share", Label: "Time spent computing", Note: "of accelerator time", Unit: table.Share,
		Value: text.Percent(share), Number: table.Maybe[float64]{Value: share, Known: s.Total() > 0},
		Help: "The share of a step in which an accelerator computes, over all recorded ranks and usual steps.",
	}
	switch {
	case s.given > 0:
		f.Note = "of a step of " + text.Duration(s.Total())
	case s.overhead > 0:
		f.Note = "of a step without recording"
	case s.oneOffs > 0:
		f.Note = "of a usual step"
	}
	if s.missing > s.Total()/100 {
		f.Qualifier, f.Note = "at least", "some work was not recorded"
	}
	return f
}

func (r *Report) peakFigure() Figure {
	u := r.Job.Utilization()
	f := Figure{
		Key: "peak_share", Label: "Peak arithmetic used", Note: "of the hardware's rating", Unit: table.Share,
		Value: text.Percent(u.HFU.Value), Number: u.HFU,
		Help: "Hardware flops utilisation (HFU): the matrix arithmetic done in a step, over what the device's dense peak would do in that time.",
	}
	switch {
	case !u.HFU.Known && !r.Job.Device().Known():
		f.Note = "unknown: the kind of accelerator is not known"
	case !u.HFU.Known:
		f.Note = "unknown: the recording lacks the detail"
	case u.KnownShare.Known && u.KnownShare.Value < 0.99:
		f.Qualifier = "at least"
	}
	if u.HFU.Known && u.MFU.Known && text.Percent(u.HFU.Value) != text.Percent(u.MFU.Value) {
		f.Note = "counting work that is done twice"
	}
	if u.HFU.Known {
		f.Help += " The peak is that of " + u.PeakName + "."
	}
	return f
}

func (r *Report) stepFigure(s step) Figure {
	t := r.Job.StepTime()
	f := Figure{
		Key: "step_time", Label: "Time for one step", Unit: table.Duration,
		Value: text.Duration(t.Mean), Number: table.Maybe[float64]{Value: float64(t.Mean), Known: t.Count > 0},
		Note: fmt.Sprintf("ranges from %s to %s", text.Duration(t.Min), text.Duration(t.Max)),
		Help: "The mean over ranks and usual steps, as recorded. One-offs are left out.",
	}
	switch {
	case s.given > 0 && s.overhead > 0:
		f.Note = fmt.Sprintf("%s less idle time; you measured %s", text.Duration(s.Total()), text.Duration(s.given))
	case s.given > 0:
		f.Note = "as recorded; you measured " + text.Duration(s.given)
	case s.overhead > 0:
		f.Note = text.Duration(s.Total()) + " without recording"
	case s.oneOffs > 0:
		f.Note = text.Duration(s.whole()) + " with the one-offs"
	case t.Samples == 1:
		f.Note = "measured once"
	case text.Duration(t.Min) == text.Duration(t.Max):
		f.Note = "the same throughout"
	}
	return f
}

func (r *Report) lossFigure(s step) Figure {
	world := r.Job.Layout().World
	f := Figure{
		Key: "lost_device_hours", Label: "Device-hours lost a day", Unit: table.Number,
		Note: "of " + text.Integer(24*int64(world)) + " in a full day",
		Help: "Hours a day in which the job's accelerators do not compute, if it runs all day as it did in the recording. Not all of it can be won back.",
	}
	lost := s.Communication + s.Copy + s.Free
	unsure := s.missing + s.startUp
	if !s.idleUnpriced && unsure > 0 {
		lost -= unsure
		f.Help += " Start-up, and work that was not recorded, are left out."
		if unsure > s.Total()/100 {
			f.Note += ", not counting start-up or unrecorded work"
		}
	}
	switch {
	case s.idleUnpriced:
		lost -= s.Free
		f.Note += ", not counting idle time"
		f.Help += " Idle time is left out: Python stacks were recorded, which slows the host greatly. Give --step-time to count it."
	case s.idleInDoubt && s.Free > lost/20:
		f.Qualifier = "up to"
		f.Help += " Idle time may include the profiler's own cost. Give --step-time to take that out."
	}
	if s.oneOffs > 0 {
		f.Note += ", with the one-offs"
		f.Help += " One-offs count at the rate given."
	}
	hours := r.hoursPerDay(s.shareOfWhole(lost + s.oneOffs))
	f.Value, f.Number = rounded(hours), table.Maybe[float64]{Value: hours, Known: s.Total() > 0}
	switch {
	case s.misleads():
		f.Number, f.Note = table.Unknown[float64]("the recording does not show the running job"), "unknown: record the job again"
	case s.idleUnpriced && s.Free > lost:
		f.Number, f.Note = table.Unknown[float64]("idle time may be the profiler's"), "unknown: recording itself slowed the job"
	}
	return f
}

func (r *Report) moneyFigure(hours Figure) Figure {
	f := hours
	f.Key, f.Label = "lost_money", "Cost of lost time a day"
	f.Help = "The device-hours lost a day, at the price given."
	if f.Number.Known {
		f.Number.Value *= r.Price
		f.Value = r.money(amount(f.Number.Value))
		price := strconv.FormatFloat(r.Price, 'f', 2, 64)
		if exact := strconv.FormatFloat(r.Price, 'f', -1, 64); len(exact) > len(price) {
			price = exact
		}
		f.Note = "at " + r.money(price) + " a device-hour"
	}
	return f
}
