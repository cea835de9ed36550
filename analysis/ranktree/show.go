package ranktree

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

const (
	shownLines = 40 // by String
	openLines  = 40 // by HTML, before anything is unfolded
)

// line is a node as it is shown. A chain of only children is one line, and so
// is a run of siblings that are all missing.
type line struct {
	label    string
	ranks    []int
	present  int
	metrics  *Metrics
	children []*line
}

func outline(n *Node) *line {
	l := &line{label: n.Label(), ranks: n.Ranks, present: len(n.Present), metrics: n.Metrics}
	for len(n.Children) == 1 {
		n = n.Children[0]
	}
	for rest := n.Children; len(rest) > 0; {
		gap := slices.IndexFunc(rest, func(c *Node) bool { return c.Metrics != nil })
		if gap == 0 {
			l.children, rest = append(l.children, outline(rest[0])), rest[1:]
			continue
		}
		if gap < 0 {
			gap = len(rest)
		}
		missing := &line{label: rest[0].Label()}
		if gap > 1 {
			missing.label += fmt.Sprintf("-%d", rest[gap-1].Index)
		}
		for _, c := range rest[:gap] {
			missing.ranks = append(missing.ranks, c.Ranks...)
		}
		l.children, rest = append(l.children, missing), rest[gap:]
	}
	return l
}

// depthWithin returns how many levels below l fit in the given number of lines.
func (l *line) depthWithin(lines int) int {
	level, used := []*line{l}, 1
	for depth := 0; ; depth++ {
		var next []*line
		for _, parent := range level {
			next = append(next, parent.children...)
		}
		if used += len(next); len(next) == 0 || used > lines {
			return depth
		}
		level = next
	}
}

func (l *line) who() string {
	switch missing := len(l.ranks) - l.present; {
	case l.present == 0:
		return rankList(l.ranks) + " (missing)"
	case missing > 0:
		return fmt.Sprintf("%s (%s missing)", rankList(l.ranks), text.Integer(int64(missing)))
	}
	return rankList(l.ranks)
}

func (l *line) spread() string {
	if l.present < 2 {
		return ""
	}
	s := l.metrics.Computing
	return fmt.Sprintf("%s (rank %d) to %s (rank %d)", text.Duration(s.Min), s.MinRank, text.Duration(s.Max), s.MaxRank)
}

// String draws as many levels of the tree as fit a screen.
func (t *Tree) String() string { return t.Text(shownLines) }

// Text draws as many whole levels of the tree as fit in limit lines, or the
// start of the first level. Levels of size 1 are left out.
func (t *Tree) Text(limit int) string {
	columns := []table.Column{{Name: "node"}, {Name: "ranks"}}
	for _, part := range parts {
		columns = append(columns, table.Column{Name: part, Unit: table.Duration})
	}
	out := table.New("Rank tree: "+t.Layout.String(), append(columns, table.Column{Name: "computing_range"})...)
	out.Note = meansNote
	root := outline(t.Root)
	var draw func(l *line, branch, indent string, depth int)
	draw = func(l *line, branch, indent string, depth int) {
		if m := l.metrics; m == nil {
			out.Add(branch+l.label, l.who(), nil, nil, nil, nil, "")
		} else {
			out.Add(branch+l.label, l.who(), m.Computing.Mean, m.Communication.Mean, m.Copy.Mean, m.Free.Mean, l.spread())
		}
		if depth == 0 && len(l.children) > 0 {
			out.Note = meansNote + " Lower levels are not shown."
			return
		}
		for i, c := range l.children {
			if i < len(l.children)-1 {
				draw(c, indent+"├ ", indent+"│ ", depth-1)
			} else {
				draw(c, indent+"└ ", indent+"  ", depth-1)
			}
		}
	}
	draw(root, "", "", max(1, root.depthWithin(limit)))
	return out.Text(limit)
}

var partColours = []palette.Color{palette.Computing.Color, palette.Communication.Color, palette.Copy.Color, palette.Free.Color}

const treeStyle = `<style>.rankbook-tree{overflow-x:auto}` +
	`.rankbook-tree summary{list-style:none;cursor:pointer}.rankbook-tree summary::-webkit-details-marker{display:none}` +
	`.rankbook-tree .r{display:grid;grid-template-columns:8em 10em 7em 7.6em 10.2em 4.8em 4.8em max-content;gap:0 .8em;align-items:center;white-space:nowrap;line-height:1.7}` +
	`.rankbook-tree .r>span{overflow:hidden;text-overflow:ellipsis}.rankbook-tree .r>.n{text-align:right}` +
	`.rankbook-tree .r>span:first-child::before{content:"";display:inline-block;width:1.1em}` +
	`.rankbook-tree summary.r>span:first-child::before{content:"▸"}` +
	`.rankbook-tree details[open]>summary.r>span:first-child::before{content:"▾"}` +
	`.rankbook-tree .b{display:flex;height:.8em}.rankbook-tree .m{opacity:.6}</style>`

// HTML returns the tree for a notebook, with nodes that fold. It needs no script.
func (t *Tree) HTML() string {
	var b strings.Builder
	fmt.Fprintf(&b, `<div class="rankbook-tree">%s<div><strong>Rank tree: %s</strong></div>`, treeStyle, html.EscapeString(t.Layout.String()))
	b.WriteString(`<div class="r" style="font-weight:bold"><span>Node</span><span>Ranks</span><span></span>`)
	for i, part := range parts {
		fmt.Fprintf(&b, `<span class="n"><span style="color:%s">■</span> %s</span>`, partColours[i], strings.ToUpper(part[:1])+part[1:])
	}
	b.WriteString(`<span>Computing range</span></div>`)
	root := outline(t.Root)
	open := max(1, root.depthWithin(openLines))
	var draw func(l *line, depth int)
	draw = func(l *line, depth int) {
		if len(l.children) == 0 {
			l.writeRow(&b, "div", depth, root)
			return
		}
		if depth < open {
			b.WriteString("<details open>")
		} else {
			b.WriteString("<details>")
		}
		l.writeRow(&b, "summary", depth, root)
		for _, c := range l.children {
			draw(c, depth+1)
		}
		b.WriteString("</details>")
	}
	draw(root, 0)
	return b.String() + "<div><small>" + meansNote + "</small></div></div>"
}

func (l *line) writeRow(b *strings.Builder, tag string, depth int, root *line) {
	class := "r"
	if l.metrics == nil {
		class = "r m"
	}
	fmt.Fprintf(b, `<%s class="%s"><span style="padding-left:%dem">%s</span><span title="%s">%[5]s</span>`, tag, class, depth, l.label, l.who())
	if m := l.metrics; m != nil {
		stats := []Stat{m.Computing, m.Communication, m.Copy, m.Free}
		b.WriteString(`<span class="b">`)
		for i, s := range stats {
			fmt.Fprintf(b, `<i style="width:%.1f%%;background:%s"></i>`, 100*float64(s.Mean)/float64(max(1, root.metrics.Total.Max)), partColours[i])
		}
		b.WriteString("</span>")
		for _, s := range stats {
			fmt.Fprintf(b, `<span class="n">%s</span>`, text.Duration(s.Mean))
		}
		fmt.Fprintf(b, "<span>%s</span>", l.spread())
	}
	fmt.Fprintf(b, "</%s>", tag)
}
