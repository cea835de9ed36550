// Package modules divides a step by the model's own structure: a tree of
// nn.Modules with repeated layers grouped, in which the backward pass counts
// towards the module of its forward operator. Annotations stand in where a
// capture has no modules.
//
// The work takes a pass over every event, and is done only when it is asked for.
package modules

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/scratch"
	"github.com/rankbook/rankbook/internal/text"
)

// leastCounted is the share of a module's kernel time whose work must be known
// before the efficiency of those kernels is given as the module's.
const leastCounted = 0.5

// The parts of a cost: time by bound, time by phase, and what efficiency needs.
const (
	mma = iota
	gp
	memory
	unknown
	communication
	forward
	recompute
	backward
	kernels // the sum of the kernels' durations
	counted // the part of that whose work is known
	ideal   // the time for that work at the device's peaks
	parts
)

// cost is in nanoseconds.
type cost [parts]float64

func (c *cost) add(more *cost, weight float64) {
	for i, v := range more {
		c[i] += weight * v
	}
}

func (c *cost) total() float64 { return c[mma] + c[gp] + c[memory] + c[unknown] + c[communication] }

var (
	partOfBound = [...]int{roofline.MMA: mma, roofline.GP: gp, roofline.Memory: memory, roofline.Unknown: unknown}
	partOfPhase = [...]int{trace.Forward: forward, trace.Recompute: recompute, trace.Backward: backward, trace.Optimizer: 0}
)

var spareNodes scratch.Pool[int32]

// measure returns each node's own cost in the rank's usual steps, after that of the work in no node.
func measure(r *bounds.Rank, o *Outline) []cost {
	t, costs := r.Timeline, make([]cost, 1+len(o.nodes))
	nodes := spareNodes.Get(t.Events.Len())[:t.Events.Len()]
	defer spareNodes.Put(nodes)
	for i := range nodes {
		nodes[i] = 1 + o.nodeOf(i)
	}
	add := func(i, w, part int, d time.Duration) {
		if !t.Windows[w].Usual {
			return
		}
		c := &costs[nodes[i]]
		if c[part] += float64(d); partOfPhase[min(t.Events.Phase[i], trace.Optimizer)] > 0 {
			c[partOfPhase[t.Events.Phase[i]]] += float64(d)
		}
	}
	bounds.ShareComputing(r, func(i, w int, d time.Duration) { add(i, w, partOfBound[r.Bound(i)], d) })
	bounds.ShareExposed(r, func(i, w int, d time.Duration) { add(i, w, communication, d) })
	atPeak := make([]table.Maybe[float64], len(r.Rows)) // one call's nanoseconds
	for n, row := range r.Rows {
		atPeak[n] = roofline.Operator{Verdict: *row.Verdict, Usage: roofline.Usage{Calls: 1, Time: time.Nanosecond}}.Efficiency()
	}
	for i, dur := range t.Events.Dur {
		row := r.RowOf(i)
		if row < 0 || !t.Windows[t.WindowOf(i)].Usual {
			continue
		}
		c, least := &costs[nodes[i]], &atPeak[row]
		if c[kernels] += float64(dur); !least.Known {
			continue
		}
		if c[counted] += float64(dur); r.Counts(i) {
			c[ideal] += least.Value
		}
	}
	return costs
}

// A branch is a node of the tree that several ranks make together.
type branch struct {
	name     string
	copies   int
	own, all cost
	children []*branch
	byKey    map[string]*branch
}

func (b *branch) child(n node) *branch {
	c := b.byKey[n.key]
	if c == nil {
		if c = (&branch{name: n.name}); b.byKey == nil {
			b.byKey = map[string]*branch{}
		}
		b.byKey[n.key], b.children = c, append(b.children, c)
	}
	if c.copies = max(c.copies, n.copies); c.name != n.name {
		c.name = n.key
	}
	return c
}

// addUp rounds first, so that each node is exactly its own part and its children. It drops those that took no time.
func (b *branch) addUp() {
	for i, v := range b.own {
		b.own[i] = math.Round(v)
	}
	b.all = b.own
	for _, c := range b.children {
		c.addUp()
		b.all.add(&c.all, 1)
	}
	b.children = slices.DeleteFunc(b.children, func(c *branch) bool { return c.all.total() == 0 })
	slices.SortStableFunc(b.children, func(x, y *branch) int { return cmp.Compare(y.all.total(), x.all.total()) })
}

var columns = []table.Column{
	{Name: "module", Help: "Its class, with a dot for each module around it. Like modules with none inside them are numbered in the order in which they run."},
	{Name: "copies", Unit: table.Count, NoSum: true, Help: "How many modules on one rank the row stands for."},
	{Name: "per_step", Unit: table.Duration, NoSum: true, Help: "The computing and exposed communication of all copies in one step, with the modules inside them."},
	{Name: "share", Title: "Share of step", Unit: table.Share, Help: "Per step, over the same ranks' step time."},
	{Name: "own", Unit: table.Duration, Help: "The part of per step that no module inside it has. It adds up to the step's computing and exposed communication."},
	{Name: "forward", Unit: table.Duration, NoSum: true, Help: "The part of per step in the forward pass."},
	{Name: "recompute", Unit: table.Duration, NoSum: true, Help: "The part in which the forward pass runs again."},
	{Name: "backward", Unit: table.Duration, NoSum: true, Help: "The part that differentiates its forward operators."},
	{Name: "mma", Title: "Matrix", Unit: table.Duration, NoSum: true, Help: "Computing that the matrix units limit."},
	{Name: "gp", Title: "Vector", Unit: table.Duration, NoSum: true, Help: "Computing that the vector units limit."},
	{Name: "memory", Unit: table.Duration, NoSum: true, Help: "Computing that memory bandwidth limits."},
	{Name: "unknown", Unit: table.Duration, NoSum: true, Help: "Computing with no evidence for any bound."},
	{Name: "communication", Unit: table.Duration, NoSum: true, Help: "Exposed communication: it runs and nothing computes."},
	{Name: "efficiency", Unit: table.Share, Help: "The time at the device's raw peaks over the measured time, of its kernels whose work is known."},
	{Name: "depth", Unit: table.Index, Help: "How many modules lie around it."},
	{Name: "path", Help: "The modules around it, outermost first, and itself."},
}

// Table gives one step of the ranks as a tree: each row is followed by those inside it, largest first.
func Table(res *bounds.Result, ranks []int) *table.Table {
	t, judged := table.New("One step by module", columns...), res.Of(ranks)
	type measured struct {
		*Outline
		costs []cost
	}
	outlines := NewOutlines(judged)
	if !slices.ContainsFunc(outlines, func(o *Outline) bool { return len(o.nodes) > 0 }) {
		t.Note = absent(judged, "The capture has no modules or annotations around its work")
		return t
	}
	root, weights := new(branch), bounds.Weights(judged)
	for n, m := range parallel.Map(len(judged), func(n int) measured { return measured{outlines[n], measure(judged[n], outlines[n])} }) {
		branches := []*branch{root}
		for _, node := range m.nodes {
			branches = append(branches, branches[1+node.parent].child(node))
		}
		for i, b := range branches {
			b.own.add(&m.costs[i], float64(weights[n]))
		}
	}
	root.addUp()
	step := float64(res.StepOf(ranks))
	for _, b := range root.children {
		addRows(t, b, nil, step)
	}
	rest := &branch{name: "(outside all modules)", own: root.own, all: root.own}
	t.Note = "Repeated layers are grouped, and the backward pass counts towards its forward module."
	if !slices.ContainsFunc(outlines, (*Outline).OfModules) {
		rest.name = "(outside all annotations)"
		t.Note = absent(judged, "The capture has no modules, so annotations stand in, each with the backward pass of its operators")
	}
	if rest.all.total() > 0 {
		addRows(t, rest, nil, step)
	}
	if note := bounds.SummaryNote(judged); note != "" {
		t.Note += " " + note
	}
	return t
}

func absent(ranks []*bounds.Rank, what string) string {
	if len(ranks) > 0 && ranks[0].Timeline.Format.HowTo.Stacks != "" && !ranks[0].Timeline.WithStack {
		what += "; to record modules, " + ranks[0].Timeline.Format.HowTo.Stacks
	}
	return what + "."
}

func addRows(t *table.Table, b *branch, around []string, step float64) {
	c, path := &b.all, append(slices.Clip(around), b.name)
	efficiency := table.Known(c[ideal] / c[counted])
	if c[counted] == 0 || c[counted] < leastCounted*c[kernels] {
		efficiency = table.Unknown[float64]("the work or the peak is known for under " + text.Percent(leastCounted) + " of its kernels' time")
	}
	var copies any
	if b.copies > 0 {
		copies = b.copies
	}
	d := func(ns float64) time.Duration { return time.Duration(ns) }
	t.Add(strings.Repeat("· ", len(around))+b.name, copies, d(c.total()), c.total()/step, d(b.own.total()), d(c[forward]), d(c[recompute]), d(c[backward]),
		d(c[mma]), d(c[gp]), d(c[memory]), d(c[unknown]), d(c[communication]), efficiency, len(around), strings.Join(path, separator))
	for _, child := range b.children {
		addRows(t, child, path, step)
	}
}
