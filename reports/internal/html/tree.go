package html

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/text"
)

// treeWriter writes the rank tree as rows that fold. Levels of size 1 are left out.
type treeWriter struct {
	strings.Builder
	scopes  *scopes
	longest float64 // the total of the rank with the most
	open    int     // the depth down to which nodes start unfolded
}

func treeParts() []palette.Category {
	return []palette.Category{palette.Computing, palette.Communication, palette.Copy, palette.Free}
}

// rankTree returns the tree, with each column defined by the help for its category's key.
func rankTree(tree *ranktree.Tree, all *scopes, help map[string]string) markup {
	const openRows = 17
	w := &treeWriter{scopes: all, longest: float64(max(1, tree.Root.Metrics.Total.Max))}
	for level, rows := []*ranktree.Node{tree.Root}, 1; len(level) > 0; w.open++ {
		var next []*ranktree.Node
		for _, n := range level {
			next = append(next, branches(n)...)
		}
		if level, rows = next, rows+len(next); rows > openRows && w.open > 0 {
			break
		}
	}
	w.WriteString(`<h3>Rank tree: ` + escape(tree.Layout.Sizes.String()) + `</h3><div class="tree"><div class="row head"><span>Node</span><span></span>`)
	for _, c := range treeParts() {
		fmt.Fprintf(w, "<span>%s%s</span>", key(c), defined(c.Label, help[c.Key]))
	}
	fmt.Fprintf(w, "<span>%s</span></div>", defined("Least and most computing", "The ranks under the node that compute for the shortest and the longest time."))
	w.node(tree.Root, "Whole job", 0)
	w.WriteString(`</div><p class="note">Times cover the whole capture, as the mean over the ranks present. Choose a node to narrow the report to its ranks.</p>`)
	return markup(w.String())
}

// branches returns the first level below n that has more than one node.
func branches(n *ranktree.Node) []*ranktree.Node {
	for len(n.Children) == 1 {
		n = n.Children[0]
	}
	return n.Children
}

func (w *treeWriter) node(n *ranktree.Node, label string, depth int) {
	children := branches(n)
	if len(children) == 0 {
		w.row("div", n, label, depth)
		return
	}
	if depth < w.open {
		w.WriteString("<details open>")
	} else {
		w.WriteString("<details>")
	}
	w.row("summary", n, label, depth)
	for len(children) > 0 {
		gap := slices.IndexFunc(children, func(c *ranktree.Node) bool { return c.Metrics != nil })
		if gap == 0 {
			w.node(children[0], capital(nodeName(children[0])), depth+1)
			children = children[1:]
			continue
		}
		if gap < 0 {
			gap = len(children)
		}
		w.missing(children[:gap], depth+1)
		children = children[gap:]
	}
	w.WriteString("</details>")
}

// missing writes one row for a run of nodes that have no rank in the capture.
func (w *treeWriter) missing(nodes []*ranktree.Node, depth int) {
	label := capital(nodeName(nodes[0]))
	if end := nodes[len(nodes)-1]; len(nodes) > 1 || end.Last > 0 {
		label += fmt.Sprintf(" to %d", max(end.Index, end.Last))
	}
	var ranks []int
	for _, n := range nodes {
		ranks = append(ranks, n.Ranks...)
	}
	fmt.Fprintf(w, `<div class="row missing" style="--depth:%d"><span>%s</span><span style="grid-column:2/-1;text-align:left">%s: not in the capture</span></div>`,
		depth, label, capital(text.Ranks(ranks)))
}

func (w *treeWriter) row(tag string, n *ranktree.Node, label string, depth int) {
	who := text.Plural(len(n.Ranks), "rank")
	switch {
	case len(n.Ranks) == 1:
		label, who = capital(text.Ranks(n.Ranks)), strings.ToLower(label)
	case len(n.Present) < len(n.Ranks):
		who = text.Integer(int64(len(n.Present))) + " of " + who
	}
	fmt.Fprintf(w, `<%s class="row" style="--depth:%d"><span><a href="#" data-choose="%s">%s</a> <small>%s</small></span><span class="split">`,
		tag, depth, w.scopes.idOf(n.Present), label, who)
	m := n.Metrics
	stats := []ranktree.Stat{m.Computing, m.Communication, m.Copy, m.Free}
	for i, c := range treeParts() {
		if stats[i].Mean > 0 {
			fmt.Fprintf(w, `<i class="k-%s" style="width:%.1f%%"></i>`, c.Key, 100*float64(stats[i].Mean)/w.longest)
		}
	}
	w.WriteString("</span>")
	for _, s := range stats {
		w.WriteString("<span>" + text.Duration(s.Mean) + "</span>")
	}
	if c := m.Computing; len(n.Present) > 1 {
		fmt.Fprintf(w, "<span>%s <small>rank %d</small> to %s <small>rank %d</small></span>", text.Duration(c.Min), c.MinRank, text.Duration(c.Max), c.MaxRank)
	}
	w.WriteString("</" + tag + ">")
}
