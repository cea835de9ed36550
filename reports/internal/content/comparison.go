package content

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	jobchart "github.com/rankbook/rankbook/internal/chart/job"
	"github.com/rankbook/rankbook/internal/text"
)

// SavingsNote says how to read estimated against real savings.
const SavingsNote = "The real saving is how much that kind of time shrank, for whatever reason; a negative one grew. " +
	"Findings about the same time share one figure, so do not add them up. A dash means that no saving could be estimated."

// Comparison is what the reports of two compared runs say.
type Comparison struct {
	*diagnose.Comparison
	Settings
	Subtitle  string
	Synthetic bool
	Figures   []Figure
	// ByUse gathers ByLine into the steps of the waterfall.
	ByUse   []diagnose.Part
	RestsOn string
}

// NewComparison works out what the reports of a comparison say.
func NewComparison(c *diagnose.Comparison, settings Settings) *Comparison {
	if settings.Title == "" {
		settings.Title = fmt.Sprintf("What changed from %s to %s",
			name(c.Before.Sources, c.Before.Synthetic), name(c.After.Sources, c.After.Synthetic))
	}
	r := &Comparison{Comparison: c, Settings: settings, Synthetic: c.Before.Synthetic || c.After.Synthetic, Subtitle: hardware(c.Before), ByUse: byUse(c.ByLine)}
	if after := hardware(c.After); after != r.Subtitle {
		r.Subtitle += " before, " + after + " after"
	}
	r.Figures = []Figure{runFigure("before", c.Before), runFigure("after", c.After), {
		Key: "change", Label: "Change in step time", Value: Signed(c.Change, text.Duration(c.Change)),
		Note: changeShare(c) + " of the step before", Help: "The step time after, less that before.",
	}}
	if change := &r.Figures[2]; c.UnequalWork {
		change.Value, change.Note = "unknown", "the work may differ"
	}
	r.RestsOn = Quoted(strings.Join(append([]string{"Times are for one usual step of the mean accelerator."}, c.Notes...), " "))
	return r
}

// changeShare gives no sign to a change too small to show.
func changeShare(c *diagnose.Comparison) string {
	if size := text.Percent(math.Abs(c.Share)); strings.HasPrefix(size, "<") {
		return "under " + size[1:]
	}
	return Signed(c.Change, text.Percent(c.Share))
}

func hardware(r diagnose.Run) string {
	return text.Plural(r.World, "accelerator") + " (" + r.Device + ")"
}

// Signed puts a plus before a change that is one.
func Signed(change time.Duration, shown string) string {
	if change > 0 {
		return "+" + shown
	}
	return shown
}

func runFigure(which string, r diagnose.Run) Figure {
	return Figure{
		Key: which, Label: "Step time " + which, Value: text.Duration(r.StepTime), Help: "The mean over ranks and usual steps.",
		Note: text.Plural(r.Steps, "step") + " on " + text.Plural(r.Ranks, "rank"),
	}
}

// byUse keeps computing whole, since one run may know its flops and the other not.
func byUse(lines []diagnose.Part) []diagnose.Part {
	parts := make([]diagnose.Part, jobchart.OtherComputing+1)
	for _, line := range lines {
		use, _ := jobchart.UseOf(line.Name)
		p := &parts[min(use, jobchart.OtherComputing)]
		if p.Name = "Computing"; use.Lost() {
			p.Name = use.Category().Label
		}
		p.Before, p.After, p.Change = p.Before+line.Before, p.After+line.After, p.Change+line.Change
	}
	return slices.DeleteFunc(parts, func(p diagnose.Part) bool { return p.Before == 0 && p.After == 0 })
}

// LargestLines returns the lines of the account that changed most, and the rest as one, so that they add up to the whole.
func (c *Comparison) LargestLines(most int) []diagnose.Part {
	var parts []diagnose.Part
	rest := diagnose.Part{Name: "all other lines"}
	for _, p := range c.ByLine {
		if p.Change != 0 && len(parts) < most {
			parts = append(parts, p)
		} else {
			rest.Before, rest.After, rest.Change = rest.Before+p.Before, rest.After+p.After, rest.Change+p.Change
		}
	}
	if len(parts) > 0 && rest.Before+rest.After > 0 {
		parts = append(parts, rest)
	}
	return parts
}
