package job

import (
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// DimensionName returns a dimension in words, as in "Tensor (tp)".
func DimensionName(d trace.Dimension) string {
	words, ok := map[trace.Dimension]string{
		trace.TP: "Tensor", trace.CP: "Context", trace.DP: "Data", trace.EP: "Expert", trace.PP: "Pipeline", trace.MC2: "Fused matmul",
	}[d]
	if !ok {
		return "Other"
	}
	return words + " (" + d.String() + ")"
}

// Communication draws what each dimension costs in one step: hidden, transferring and waiting.
func (v *View) Communication(ranks []int) model.Figure {
	const title = "Communication in one step by dimension"
	ranks, why := v.present(ranks)
	if why != "" {
		return model.Empty(title, why)
	}
	costs := v.comm().Mean(ranks).Costs
	if len(costs) == 0 {
		return model.Empty(title, "No communication was recorded in the complete steps of "+text.Ranks(ranks)+".")
	}
	// What is exposed comes first, so that its lengths can be compared from the axis.
	b := stack(palette.Transfer, palette.Wait, palette.Hidden)
	b.Value.Title, b.Shares = "Time per step", false
	var noWait, someWait, noOverlap []string
	var exposed, blocking time.Duration
	for _, c := range costs {
		addBar(b, DimensionName(c.Dimension), float64(c.ExposedTransfer), orNaN(c.ExposedWait), orNaN(c.Overlap))
		b.Details = append(b.Details, model.TipLine("Blocks the rank for", text.Duration(c.Blocking))+model.TipLine("Operations", text.Number(c.Operations)))
		exposed, blocking = exposed+c.ExposedTransfer+c.ExposedWait.Value, blocking+c.Blocking
		if !c.ExposedWait.Known {
			noWait = append(noWait, c.Dimension.String())
		} else if c.WaitIsLowerBound {
			someWait = append(someWait, c.Dimension.String())
		}
		if !c.Overlap.Known {
			noOverlap = append(noOverlap, c.Dimension.String())
		}
	}
	about := func(before string, dimensions []string, after string) string {
		if len(dimensions) == 0 {
			return ""
		}
		return before + strings.Join(dimensions, ", ") + after
	}
	note := "Transfer and waiting are the parts that no computing hides."
	if exposed > blocking+blocking/50 {
		note += " Operations that run at once each count in full; together they block a rank for " + text.Duration(blocking) + " a step."
	}
	return model.New(title+", "+meanOver(ranks), model.Sentences(note,
		about("Waiting is unknown for ", noWait, ", and is counted as transfer."),
		about("Some members were not matched for ", someWait, ", so part of that transfer may be waiting."),
		about("What is hidden is unknown for ", noOverlap, ", and is counted as exposed."),
	), b)
}
