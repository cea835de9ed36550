package present

import (
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// operatorLabels names operators with their shapes in at most width cells, and different ones differently.
func operatorLabels(operators []roofline.Operator, width int) []string {
	labels := make([]string, len(operators))
	for i, o := range operators {
		if labels[i] = o.Name; o.Shapes != "" {
			labels[i] += " " + o.Shapes
		}
	}
	shorts := text.ShortAll(labels, width)
	for i, label := range labels {
		labels[i] = shorts[label]
	}
	return labels
}

func (j View) servingInBrief() *table.Table {
	t := table.New("", table.Column{Name: "serving"}, table.Column{Name: "steps", Unit: table.Count}, table.Column{Name: "tokens", Unit: table.Number},
		table.Column{Name: "step", Unit: table.Duration}, table.Column{Name: "per_token", Unit: table.Duration},
		table.Column{Name: "rate", Title: "Tokens/s", Unit: table.Number}, table.Column{Name: "memory", Title: "Memory-bound", Unit: table.Share},
		table.Column{Name: "bandwidth", Unit: table.Share})
	for _, f := range j.Serving.Kinds {
		f.Tokens.Reason, f.PerToken.Reason, f.TokensPerSecond.Reason, f.Bandwidth.Reason = "", "", "", ""
		t.Add(f.Kind, f.Steps, f.Tokens, f.Time, f.PerToken, f.TokensPerSecond, float64(f.Bounds.Memory)/float64(f.Time), f.Bandwidth)
	}
	return t
}
