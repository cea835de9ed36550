package ranktree

import (
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/rankbook/rankbook/analysis/trace"
)

// Category is a level of the tree.
type Category string

// The levels, from the top. A tree has a CP level only when cp > 1.
const (
	RootLevel Category = "ROOT"
	DPLevel   Category = "DP"
	PPLevel   Category = "PP"
	CPLevel   Category = "CP"
	TPLevel   Category = "TP"
)

// Sample is what was measured on one rank.
type Sample struct {
	Rank int
	Host string // empty when not recorded
	Time trace.Split
}

// Stat is the spread of one time over some ranks. Ties name the lowest rank.
type Stat struct {
	Mean    time.Duration `json:"mean"`
	Min     time.Duration `json:"min"`
	Max     time.Duration `json:"max"`
	MinRank int           `json:"min_rank"`
	MaxRank int           `json:"max_rank"`
}

// Metrics are the parts of the whole capture's time, over the ranks present.
type Metrics struct {
	Total         Stat `json:"total"`
	Computing     Stat `json:"computing"`
	Communication Stat `json:"communication"`
	Copy          Stat `json:"copy"`
	Free          Stat `json:"free"`
}

// Node is a set of ranks that share their upper coordinates. A leaf is one rank.
type Node struct {
	Category Category `json:"category"`
	Index    int      `json:"index"` // among its siblings: its coordinate at this level
	// Last is above 0 where the node stands for its siblings up to that index too. See Tree.
	Last int `json:"last,omitempty"`
	// Path names the node within the tree, as in "DP 1 / PP 0".
	Path    string `json:"path"`
	Ranks   []int  `json:"ranks"`   // all that the layout puts here, in order
	Present []int  `json:"present"` // those in the capture
	// Metrics is nil when no rank is present.
	Metrics  *Metrics `json:"metrics_ns"`
	Children []*Node  `json:"children,omitempty"`
}

// Label names the node among its siblings, as in "PP 0".
func (n *Node) Label() string {
	if n.Category == RootLevel {
		return string(RootLevel)
	}
	if n.Last > 0 {
		return string(n.Category) + " " + strconv.Itoa(n.Index) + "-" + strconv.Itoa(n.Last)
	}
	return string(n.Category) + " " + strconv.Itoa(n.Index)
}

// Missing lists the node's ranks that are not in the capture.
func (n *Node) Missing() []int {
	return slices.DeleteFunc(slices.Clone(n.Ranks), func(rank int) bool {
		_, present := slices.BinarySearch(n.Present, rank)
		return present
	})
}

// Tree nests a job's ranks as ROOT > DP > PP > CP > TP. Ranks missing from the
// capture stay in it. Where over 1,024 are missing, each run of siblings that has
// none present is one node without children, so that its size follows the capture.
type Tree struct {
	Layout *Layout
	Root   *Node

	samples map[int]Sample
}

// New builds the tree of a layout. Samples of ranks outside it are ignored.
func New(layout *Layout, samples []Sample) *Tree {
	t := &Tree{Layout: layout, samples: make(map[int]Sample, len(samples))}
	for _, s := range samples {
		t.samples[s.Rank] = s
	}
	t.Root = &Node{Category: RootLevel, Path: string(RootLevel), Ranks: make([]int, layout.World)}
	for rank := range t.Root.Ranks {
		t.Root.Ranks[rank] = rank
	}
	levels := []level{{DPLevel, DP}, {PPLevel, PP}, {CPLevel, CP}, {TPLevel, TP}}
	if layout.CP == 1 {
		levels = slices.Delete(levels, 2, 3)
	}
	t.grow(t.Root, "", levels)
	return t
}

// sparse reports whether so many ranks are missing that a row for each would bury those present.
func (t *Tree) sparse() bool {
	const mostListed = 1024
	return t.Layout.World-len(t.samples) > mostListed
}

type level struct {
	category Category
	axis     Axis
}

func (t *Tree) grow(n *Node, prefix string, below []level) {
	n.Present, n.Metrics = t.measure(n.Ranks)
	if len(below) == 0 || n.Metrics == nil && t.sparse() {
		return
	}
	along := func(rank int) int { return t.Layout.Coord(rank).Along(below[0].axis) }
	byIndex := make([]*Node, t.Layout.Of(below[0].axis))
	held := make([]bool, len(byIndex))
	for _, rank := range n.Present {
		held[along(rank)] = true
	}
	for i := range byIndex {
		if t.sparse() && i > 0 && !held[i] && !held[i-1] {
			byIndex[i] = byIndex[i-1]
			byIndex[i].Last = i
			continue
		}
		byIndex[i] = &Node{Category: below[0].category, Index: i}
		n.Children = append(n.Children, byIndex[i])
	}
	for _, rank := range n.Ranks {
		child := byIndex[along(rank)]
		child.Ranks = append(child.Ranks, rank)
	}
	for _, child := range n.Children {
		child.Path = prefix + child.Label()
		t.grow(child, child.Path+" / ", below[1:])
	}
}

func (t *Tree) measure(ranks []int) (present []int, m *Metrics) {
	present = []int{}
	var times []trace.Split
	for _, rank := range ranks {
		if s, ok := t.samples[rank]; ok {
			present, times = append(present, rank), append(times, s.Time)
		}
	}
	if len(present) == 0 {
		return present, nil
	}
	stat := func(part func(trace.Split) time.Duration) Stat {
		s := Stat{Min: part(times[0]), Max: part(times[0]), MinRank: present[0], MaxRank: present[0]}
		var sum time.Duration
		for i, split := range times {
			d := part(split)
			sum += d
			if d < s.Min {
				s.Min, s.MinRank = d, present[i]
			}
			if d > s.Max {
				s.Max, s.MaxRank = d, present[i]
			}
		}
		s.Mean = sum / time.Duration(len(times))
		return s
	}
	return present, &Metrics{
		Total:         stat(func(s trace.Split) time.Duration { return s.Total }),
		Computing:     stat(func(s trace.Split) time.Duration { return s.Computing }),
		Communication: stat(func(s trace.Split) time.Duration { return s.Communication }),
		Copy:          stat(func(s trace.Split) time.Duration { return s.Copy }),
		Free:          stat(func(s trace.Split) time.Duration { return s.Free }),
	}
}

// Nodes yields every node with its depth, each parent before its children. The root has depth 0.
func (t *Tree) Nodes() iter.Seq2[int, *Node] {
	return func(yield func(int, *Node) bool) {
		var walk func(int, *Node) bool
		walk = func(depth int, n *Node) bool {
			return yield(depth, n) && !slices.ContainsFunc(n.Children, func(c *Node) bool { return !walk(depth+1, c) })
		}
		walk(0, t.Root)
	}
}
