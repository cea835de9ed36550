// Package ranktree says where each rank of a job sits, and rolls the ranks'
// times up.
//
// A Layout gives every rank a Coord: its data-parallel replica (dp), pipeline
// stage (pp), context-parallel slice (cp) and tensor-parallel shard (tp). A
// Mapping is the rule behind it. A Tree nests the ranks as ROOT > DP > PP > CP >
// TP, with the spread of their times on every node.
package ranktree

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
)

// Axis is a direction on a job's grid.
type Axis string

// The axes. The first six are those of a Coord.
const (
	DP       Axis = "dp"
	PP       Axis = "pp"
	CP       Axis = "cp"
	TP       Axis = "tp"
	EP       Axis = "ep"
	ExpertDP Axis = "expert_dp" // the replicas of one expert
	ETP      Axis = "etp"       // the shards of one expert
	DPCP     Axis = "dp_cp"     // dp and cp together, over which gradients are reduced
	Model    Axis = "model"     // tp and pp together: one copy of the model
	Host     Axis = "host"      // for roll-ups only
)

// maxWorld keeps a mistyped size from taking all memory.
const maxWorld = 1 << 20

// Sizes holds the number of ranks along each axis. TP, CP, DP and PP multiply to
// the world size. Experts have a grid of their own over the ranks of a stage,
// so ETP x EP divides TP x CP x DP.
type Sizes struct {
	TP int `json:"tp"`
	CP int `json:"cp"`
	DP int `json:"dp"`
	PP int `json:"pp"`
	EP int `json:"ep"`
	// ETP is the experts' tensor-parallel size where it is not TP, and otherwise 0. Of(ETP) gives it either way.
	ETP int `json:"etp,omitempty"`
}

// World returns the number of ranks.
func (s Sizes) World() int { return s.TP * s.CP * s.DP * s.PP }

// Of returns the number of ranks in a group along an axis, or 0 if it has no groups.
func (s Sizes) Of(axis Axis) int {
	switch axis {
	case ExpertDP:
		return s.DP * s.CP * max(1, s.TP) / max(1, s.EP) / max(1, s.Of(ETP))
	case ETP:
		return cmp.Or(s.ETP, s.TP)
	case DPCP:
		return s.DP * s.CP
	case Model:
		return s.TP * s.PP
	}
	return *s.field(axis)
}

func (s *Sizes) field(axis Axis) *int {
	switch axis {
	case TP:
		return &s.TP
	case CP:
		return &s.CP
	case DP:
		return &s.DP
	case PP:
		return &s.PP
	case EP:
		return &s.EP
	}
	return new(int)
}

// filled gives the sizes left at 0 their defaults. Experts are split as the
// other layers are, or not at all if ep fits only across the tp ranks.
func (s Sizes) filled() Sizes {
	for _, size := range []*int{&s.TP, &s.CP, &s.DP, &s.PP, &s.EP} {
		if *size == 0 {
			*size = 1
		}
	}
	if s.ETP == 0 && s.DP*s.CP%s.EP != 0 {
		s.ETP = 1
	}
	if s.ETP == s.TP {
		s.ETP = 0
	}
	return s
}

func (s Sizes) check() error {
	if min(s.TP, s.CP, s.DP, s.PP, s.EP) < 1 || float64(s.TP)*float64(s.CP)*float64(s.DP)*float64(s.PP) > maxWorld {
		return fmt.Errorf("tp %d x cp %d x dp %d x pp %d with ep %d is no layout; sizes must be at least 1 and multiply to at most %d",
			s.TP, s.CP, s.DP, s.PP, s.EP, maxWorld)
	}
	switch stage := s.TP * s.CP * s.DP; {
	case s.ETP == 0 && s.DP*s.CP%s.EP != 0:
		return fmt.Errorf("ep %d does not divide dp %d x cp %d = %d; give an ep that does", s.EP, s.DP, s.CP, s.DP*s.CP)
	case s.ETP < 0 || s.ETP > 0 && (stage%s.ETP != 0 || stage/s.ETP%s.EP != 0):
		return fmt.Errorf("ep %d x etp %d does not divide the ranks of a stage, tp %d x cp %d x dp %d = %d; give sizes that do", s.EP, s.ETP, s.TP, s.CP, s.DP, stage)
	}
	return nil
}

// String names the sizes above 1, as in "tp 2 x dp 4 x pp 2, ep 2",
// and the experts' tensor size where it is neither tp nor the only one that fits.
func (s Sizes) String() string {
	var parts []string
	for _, axis := range []Axis{TP, CP, DP, PP} {
		if n := s.Of(axis); n > 1 {
			parts = append(parts, fmt.Sprintf("%s %d", axis, n))
		}
	}
	if len(parts) == 0 {
		return "one rank"
	}
	name, usual := strings.Join(parts, " x "), s
	if s.EP > 1 {
		name += fmt.Sprintf(", ep %d", s.EP)
	}
	if usual.ETP = 0; s.ETP > 0 && s.filled() != usual.filled() {
		name += fmt.Sprintf(", etp %d", s.ETP)
	}
	return name
}

// Coord is a rank's place. EP and ExpertDP are its place on the experts' grid,
// where they stand in for DP and CP, and for TP too if ETP is less.
type Coord struct {
	DP       int `json:"dp"`
	PP       int `json:"pp"`
	CP       int `json:"cp"`
	TP       int `json:"tp"`
	EP       int `json:"ep"`
	ExpertDP int `json:"expert_dp"`
}

// Along returns the index along one of a Coord's six axes, and -1 for any other.
func (c Coord) Along(axis Axis) int {
	switch axis {
	case DP:
		return c.DP
	case PP:
		return c.PP
	case CP:
		return c.CP
	case TP:
		return c.TP
	case EP:
		return c.EP
	case ExpertDP:
		return c.ExpertDP
	}
	return -1
}

// without returns what the members of a rank's group along the axis have in common.
func (l *Layout) without(axis Axis, rank int) Coord {
	c := l.coords[rank]
	shard := c.TP
	if l.shards != nil {
		shard = l.shards[rank]
	}
	switch axis {
	case DP:
		return Coord{PP: c.PP, CP: c.CP, TP: c.TP}
	case PP:
		return Coord{DP: c.DP, CP: c.CP, TP: c.TP}
	case CP:
		return Coord{DP: c.DP, PP: c.PP, TP: c.TP}
	case TP:
		return Coord{DP: c.DP, PP: c.PP, CP: c.CP}
	case EP:
		return Coord{PP: c.PP, TP: shard, ExpertDP: c.ExpertDP}
	case ExpertDP:
		return Coord{PP: c.PP, TP: shard, EP: c.EP}
	case ETP:
		return Coord{PP: c.PP, EP: c.EP, ExpertDP: c.ExpertDP}
	case DPCP:
		return Coord{PP: c.PP, TP: c.TP}
	case Model:
		return Coord{DP: c.DP, CP: c.CP}
	}
	return c
}

// Source says how a layout was found.
type Source string

// The sources, in the order in which they are tried.
const (
	FromFlags    Source = "flags"
	FromMetadata Source = "metadata" // the sizes that the training script recorded
	FromGroups   Source = "groups"   // the names and members of process groups
	Inferred     Source = "inferred" // from who communicates with whom
	Assumed      Source = "assumed"  // the capture does not show it
)

// Layout is a job's grid of ranks. Get one from a job or from NewLayout.
type Layout struct {
	World int `json:"world"`
	Sizes
	// ExpertTP is Of(ETP).
	ExpertTP int    `json:"etp"`
	Source   Source `json:"source"`
	// Order is the name of the mapping.
	Order string `json:"order"`

	coords []Coord
	shards []int // each rank's place along etp, or nil where that is tp
}

// NewLayout places every rank by the mapping, and checks that they fill its grid.
func NewLayout(m Mapping, source Source) (*Layout, error) {
	sizes := m.Sizes().filled()
	if err := sizes.check(); err != nil {
		return nil, err
	}
	l := &Layout{World: sizes.World(), Sizes: sizes, ExpertTP: sizes.Of(ETP), Source: source, Order: m.Name(), coords: make([]Coord, sizes.World())}
	taken, axes := make([]bool, l.World), [...]Axis{EP, ExpertDP, DP, PP, CP, TP}
	var lengths [len(axes)]int
	for n, axis := range axes {
		lengths[n] = sizes.Of(axis)
	}
	for rank := range l.coords {
		c := m.Coord(rank)
		if l.EP == 1 && l.ETP == 0 {
			c.EP, c.ExpertDP = 0, c.DP*l.CP+c.CP
		}
		at := 0
		for n, i := range [len(axes)]int{c.EP, c.ExpertDP, c.DP, c.PP, c.CP, c.TP} {
			if i < 0 || i >= lengths[n] {
				return nil, fmt.Errorf("the mapping %q puts rank %d at %s %d, outside %s; fix its Coord", l.Order, rank, axes[n], i, sizes)
			} else if n >= 2 { // the experts' axes divide the others again
				at = at*lengths[n] + i
			}
		}
		if taken[at] {
			return nil, fmt.Errorf("the mapping %q puts rank %d where it has put another; fix its Coord", l.Order, rank)
		}
		l.coords[rank], taken[at] = c, true
	}
	if l.ETP == 0 {
		return l, nil
	}
	// The ranks that hold the same experts of one replica are their shards, in order.
	l.shards = make([]int, l.World)
	counts := map[Coord]int{}
	for rank := range l.shards {
		experts := l.without(ETP, rank)
		if l.shards[rank] = counts[experts]; counts[experts] == l.ETP {
			return nil, fmt.Errorf("the mapping %q gives more than etp %d ranks the experts of rank %d; fix its Coord", l.Order, l.ETP, rank)
		}
		counts[experts]++
	}
	return l, nil
}

// Coord returns the place of a rank from 0 to World-1.
func (l *Layout) Coord(rank int) Coord { return l.coords[rank] }

// Group returns, in order, the ranks that differ from rank along the axis alone, itself included.
func (l *Layout) Group(axis Axis, rank int) []int {
	var members []int
	for r := range l.coords {
		if l.Together(axis, rank, r) {
			members = append(members, r)
		}
	}
	return members
}

// Together reports whether two ranks are in the same group along the axis.
func (l *Layout) Together(axis Axis, a, b int) bool {
	return min(a, b) >= 0 && max(a, b) < l.World && l.without(axis, a) == l.without(axis, b)
}

// Groups returns every group along the axis, in order of their first ranks.
func (l *Layout) Groups(axis Axis) [][]int {
	var groups [][]int
	index := map[Coord]int{}
	for rank := range l.coords {
		shared := l.without(axis, rank)
		i, ok := index[shared]
		if !ok {
			i, index[shared] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], rank)
	}
	return groups
}

// String gives the sizes and their source, as in "dp 2 x pp 4 (inferred from who communicates with whom)".
func (l *Layout) String() string {
	if l.World == 1 {
		return l.Sizes.String()
	}
	how := map[Source]string{
		FromFlags: "as given", FromMetadata: "from the job's metadata", FromGroups: "from its process groups",
		Inferred: "inferred from who communicates with whom", Assumed: "assumed",
	}[l.Source]
	if how == "" {
		return l.Sizes.String()
	}
	return fmt.Sprintf("%s (%s)", l.Sizes, how)
}

// Table lists every rank's place.
func (l *Layout) Table() *table.Table {
	axes := []Axis{DP, PP, CP, TP}
	if l.EP > 1 {
		axes = append(axes, EP, ExpertDP)
	}
	columns := []table.Column{{Name: "rank", Unit: table.Index}}
	for _, axis := range axes {
		columns = append(columns, axis.column())
	}
	t := table.New("Layout: "+l.String(), columns...)
	for rank, c := range l.coords {
		cells := []any{rank}
		for _, axis := range axes {
			cells = append(cells, c.Along(axis))
		}
		t.Add(cells...)
	}
	return t
}

func (a Axis) column() table.Column {
	if a == Host {
		return table.Column{Name: string(a)}
	}
	help := map[Axis]string{
		DP: "The data-parallel replica.", PP: "The pipeline stage.", CP: "The context-parallel slice.",
		TP: "The tensor-parallel shard.", EP: "The expert-parallel shard.", ExpertDP: "The replica of those experts.",
	}
	return table.Column{Name: string(a), Title: strings.ReplaceAll(strings.ToUpper(string(a)), "EXPERT_", "Expert "), Unit: table.Index, Help: help[a]}
}
