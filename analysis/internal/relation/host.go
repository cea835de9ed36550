package relation

import (
	"context"
	"fmt"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// host is one rank's spans, and the number of rows before them.
type host struct {
	*capture.HostSide
	rank, first int
}

// Host returns the relation with a row for each span that the hosts recorded.
// A job keeps only those that explain its devices' time, so the rest are read now if they can be.
func Host(set *capture.Set) Named {
	fields := hostFields()
	return Named{Name: "host", Columns: columnsOf(fields), Open: func(ctx context.Context) (*Relation, error) {
		var ranks []*host
		var without []int
		rows, omitted := 0, 0
		for _, r := range set.Ranks {
			side := &r.HostSide
			ranks = append(ranks, &host{side, r.ID, rows})
			if rows, omitted = rows+len(side.Spans), omitted+side.Omitted; len(side.Spans)+side.Omitted == 0 {
				without = append(without, r.ID)
			}
		}
		spans := overRanks(fields, ranks, func(h *host) int { return len(h.Spans) })
		if omitted > 0 {
			spans.Note = fmt.Sprintf("The table host lacks %s of %s.", text.Integer(int64(omitted)), text.Plural(rows+omitted, "span"))
		} else if len(without) > 0 {
			spans.Note = "The capture has no host spans for " + text.Ranks(without) + "."
		}
		return spans, nil
	}}
}

func hostFields() []field[*host] {
	return []field[*host]{
		{table.Column{Name: "id", Unit: table.Index, Help: "Unique in the table."}, func(h *host, i int) any { return int64(h.first + i) }},
		{table.Column{Name: "rank", Unit: table.Index}, func(h *host, _ int) any { return int64(h.rank) }},
		{table.Column{Name: "name", Unit: table.Name}, func(h *host, i int) any { return h.Name(i) }},
		{table.Column{Name: "kind", Help: "annotation, module, operator, runtime call or Python frame."}, func(h *host, i int) any { return h.Spans[i].Kind.String() }},
		{table.Column{Name: "start_ns", Unit: table.Index, Help: "On the host's clock."}, func(h *host, i int) any { return int64(h.Spans[i].Start) }},
		{table.Column{Name: "duration", Unit: table.Duration, Help: "With the spans inside it."}, func(h *host, i int) any { return int64(h.Spans[i].End - h.Spans[i].Start) }},
		{table.Column{Name: "parent", Unit: table.Index, Help: "The id of the span around it on its thread; null at the top."}, func(h *host, i int) any {
			return when(h.Spans[i].Parent != capture.None, int64(h.first)+int64(h.Spans[i].Parent))
		}},
		{table.Column{Name: "thread", Unit: table.Index}, func(h *host, i int) any { return h.Threads[h.Spans[i].Thread].ID }},
	}
}
