package eventcsv

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// group is a set of ranks. It is named after them, so that all members name it alike.
type group struct {
	name    string
	members []int // sorted
}

var collectives = func() map[string]trace.Collective {
	known := map[string]trace.Collective{"": trace.UnknownCollective, "receive": trace.Recv}
	for c := trace.UnknownCollective; c <= trace.SendRecv; c++ {
		known[word(c.String())] = c
	}
	return known
}()

// comm describes the current row's communication, of which this rank gives bytes.
func (t *parser) comm(b *builder, bytes int64) (capture.Comm, error) {
	c := capture.NoComm()
	var known bool
	if c.Collective, known = collectives[word(t.Text(t.collective))]; !known {
		return c, fmt.Errorf("collective %q is not known; use all_reduce, all_gather, reduce_scatter, all_to_all, broadcast, send or recv",
			text.Truncate(t.Text(t.collective), 40))
	}
	if name := word(t.Text(t.dimension)); name != "" {
		i := slices.IndexFunc(trace.Dimensions(), func(d trace.Dimension) bool { return d.String() == name })
		if i < 0 {
			return c, fmt.Errorf("dimension %q is not known; use tp, cp, dp, ep, pp, mc2 or other", text.Truncate(name, 40))
		}
		c.Dimension, c.HasDimension = trace.Dimensions()[i], true
	}
	c.In, c.Out = bytes, bytes
	cell := t.Text(t.group)
	if cell == "" {
		if c.Collective == trace.AllGather || c.Collective == trace.ReduceScatter {
			c.Out = capture.None
		}
		return c, nil
	}
	g, err := t.groupOf(cell)
	if err != nil {
		return c, err
	}
	at, member := slices.BinarySearch(g.members, b.ID)
	if !member {
		return c, fmt.Errorf("group %q leaves out the row's own rank %d; list every member, with spaces between", text.Truncate(cell, 40), b.ID)
	}
	c.Group = b.groups.Index(g)
	switch n := int64(len(g.members)); {
	case c.Collective.PointToPoint() && n == 2:
		c.Peer = int32(g.members[1-at])
	case c.Collective == trace.Send || c.Collective == trace.Recv:
		return c, fmt.Errorf("group %q of a %s must be two ranks: the sender, then the receiver", text.Truncate(cell, 40), c.Collective)
	case bytes == capture.None:
	case c.Collective == trace.AllGather:
		c.Out = min(bytes, 1<<42) * n
	case c.Collective == trace.ReduceScatter:
		c.Out = bytes / n
	}
	return c, nil
}

func (t *parser) groupOf(cell string) (*group, error) {
	if g := t.groups[cell]; g != nil {
		return g, nil
	}
	var members []int
	for _, field := range strings.FieldsFunc(width.Fold.String(cell), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;[]()", r) }) {
		id, err := strconv.Atoi(field)
		if err != nil || id < 0 || id >= input.MaxRanks {
			return nil, fmt.Errorf("group %q is not a list of ranks; write it as 0 1 2 3, in a column formatted as text", text.Truncate(cell, 40))
		}
		members = append(members, id)
	}
	slices.Sort(members)
	members = slices.Compact(members)
	name := strings.Trim(fmt.Sprint(members), "[]")
	g := t.groups[name]
	if g == nil {
		g = &group{name, members}
		t.groups[name] = g
	}
	t.groups[strings.Clone(cell)] = g
	return g, nil
}
