package relation

import (
	"context"
	"fmt"
	"strings"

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
		var all map[int]capture.HostSide
		why := "A digest keeps only those that explain the device's time; query the traces for all."
		if set.AllSpans != nil {
			var err error
			if all, err = set.AllSpans(ctx); ctx.Err() != nil {
				return nil, ctx.Err()
			} else if err != nil {
				why = fmt.Sprintf("The traces could not be read again for the rest: %v.", err)
			}
		}
		var ranks []*host
		var without []int
		rows, omitted := 0, 0
		for _, r := range set.Ranks {
			side := &r.HostSide
			if whole := all[r.ID]; recorded(&whole) == recorded(side) {
				side = &whole
			} else if all != nil {
				why = "The traces have changed since the job was loaded; load it again for the rest."
			}
			ranks = append(ranks, &host{side, r.ID, rows})
			if rows, omitted = rows+len(side.Spans), omitted+side.Omitted; recorded(side) == 0 {
				without = append(without, r.ID)
			}
		}
		spans := overRanks(fields, ranks, func(h *host) int { return len(h.Spans) })
		if omitted > 0 {
			spans.Note = fmt.Sprintf("The table host lacks %s of %s. %s ", text.Integer(int64(omitted)), text.Plural(rows+omitted, "span"), why)
		}
		if len(without) > 0 {
			spans.Note += "The capture has no host spans for " + text.Ranks(without) + "."
		}
		spans.Note = strings.TrimSpace(spans.Note)
		return spans, nil
	}}
}

func recorded(h *capture.HostSide) int { return len(h.Spans) + h.Omitted }

func hostFields() []field[*host] {
	return []field[*host]{
		{table.Column{Name: "id", Unit: table.Index, Help: "Unique in the table."}, func(h *host, i int) any { return int64(h.first + i) }},
		{table.Column{Name: "rank", Unit: table.Index}, func(h *host, _ int) any { return int64(h.rank) }},
		{table.Column{Name: "name", Unit: table.Name}, func(h *host, i int) any { return h.Name(i) }},
		{table.Column{Name: "kind", Help: "annotation, module, operator, runtime call or Python frame."}, func(h *host, i int) any { return h.Spans[i].Kind.String() }},
		{table.Column{Name: "start_ns", Unit: table.Index, Help: "On the host's clock."}, func(h *host, i int) any { return int64(h.Spans[i].Start) }},
		{table.Column{Name: "duration", Unit: table.Duration, Help: "With the spans inside it. One that outlasts its parent is cut at the parent's end."}, func(h *host, i int) any { return int64(h.Spans[i].End - h.Spans[i].Start) }},
		{table.Column{Name: "parent", Unit: table.Index, Help: "The id of the span around it on its thread; null at the top."}, func(h *host, i int) any {
			return when(h.Spans[i].Parent != capture.None, int64(h.first)+int64(h.Spans[i].Parent))
		}},
		{table.Column{Name: "thread", Unit: table.Index}, func(h *host, i int) any { return h.Threads[h.Spans[i].Thread].ID }},
	}
}
