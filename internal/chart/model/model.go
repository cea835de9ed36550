// Package model holds a chart as data. Package svg draws it as vectors, and
// package echarts in a browser; both take their scales and captions from here, so they agree.
//
// A Figure is a title and one Plot: Bars, Points, Heat or Lanes. Values are in
// their unit's base (nanoseconds, bytes, shares of 1), and NaN is unknown. The
// axis picks the multiple that people read.
package model

import (
	"github.com/rankbook/rankbook/internal/chart/palette"
	"github.com/rankbook/rankbook/internal/notice"
	"github.com/rankbook/rankbook/internal/text"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Figure is a chart.
type Figure struct {
	Title string // states what it shows
	// Note is what a reader must know to read it rightly or, when Plot is nil, why there is no data.
	Note string
	Plot Plot
}

// New returns a figure. Its title and note may hold anything that a trace does.
func New(title, note string, p Plot) Figure {
	return Figure{Title: text.Truncate(text.Clean(title), 200), Note: text.Truncate(text.Clean(notice.Reword(note)), 1000), Plot: p}
}

// Empty returns a figure that only says why it has no data.
func Empty(title, why string) Figure { return New(title, why, nil) }

// Sentences joins those that are not empty into a note.
func Sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " ")
}

// Plot is one of *Bars, *Points, *Heat and *Lanes.
type Plot interface {
	// Legend lists what the colours mean.
	Legend() []palette.Category
}

// Mark is what an interactive chart knows of one bar, point or cell.
type Mark struct {
	// Tip is shown on pointing at it: a heading, then lines that may have a tab between a label and a value.
	Tip string
	// Link names what clicking it chooses, as in "rank-3".
	Link string
}

// TipLine returns a line to append to a Mark's Tip.
func TipLine(label, value string) string { return "\n" + text.Clean(label) + "\t" + text.Clean(value) }

// RankLink returns the link that chooses one rank.
func RankLink(rank int) string { return "rank-" + strconv.Itoa(rank) }

// Bars has one bar, or one group of bars, for each label.
type Bars struct {
	Across  string // what the labels name
	Labels  []string
	Links   []string // nil, or Mark.Link for each label
	Details []string // nil, or lines to add to each label's tooltip
	Value   Axis
	Series  []Series
	Stacked bool
	// Offsets is nil, or the value at which each label's stack begins, as in a waterfall.
	Offsets []float64
	// Shares writes in each part of a stack its share of the stack, in place of its value.
	Shares bool
	// Upright stands the bars side by side, which suits many short labels.
	Upright bool
	// Touching leaves next to no room between the bars, as in a histogram.
	Touching bool
}

// Series is one value for each of a chart's labels.
type Series struct {
	palette.Category
	Values []float64
}

// Points has points and lines on two numeric axes.
type Points struct {
	X, Y Axis
	Sets []Set
	// Guides are labelled lines to compare the points with.
	Guides []Guide
}

// Set is points of one colour.
type Set struct {
	palette.Category // hatched points are drawn hollow
	Points           []Point
	Joined, Dashed   bool
}

// Point is one point of a Set.
type Point struct {
	X, Y   float64
	Radius float64 // in points; 0 is the usual size
	Label  string  // written beside it, where there is room
	Mark
}

// Guide is a straight line with a label.
type Guide struct {
	Label  string
	Points []Point
	Dashed bool
}

// Heat is a grid of cells coloured by value.
type Heat struct {
	Columns, Rows Bands
	Value         Axis
	Cells         []Cell
	Missing       string // what a cell without a value means
}

// Bands divides one side of a grid into labelled bands of Size cells each.
type Bands struct {
	Title  string
	Labels []string
	Size   int
}

// Len returns the number of cells along the side.
func (b Bands) Len() int { return len(b.Labels) * b.Size }

// Cell is one cell of a heat map.
type Cell struct {
	Column, Row int
	Value       float64
	Name        string // written in it where there is room
	Mark
}

// Lanes is a timeline: rows of spans on one time axis that starts at 0.
type Lanes struct {
	Time  Axis
	Kinds []palette.Category
	Names []string // each a Mark.Tip: the first line is written in the span
	Lanes []Lane
}

// Lane is one row of a timeline.
type Lane struct {
	Label string
	Link  string
	Spans []Span // in order of start
}

// Span is a stretch of time in a lane.
type Span struct {
	Start, Length time.Duration
	Kind, Name    int // places in Lanes.Kinds and Lanes.Names
	Critical      bool
}

// Finite reports whether v can be drawn.
func Finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// legendOf lists each colour once, and gives all that are hatched one entry at the end.
func legendOf(categories []palette.Category) []palette.Category {
	var legend []palette.Category
	hatched := false
	for _, c := range categories {
		if c.Hatched {
			hatched = true
			c = c.Plain()
		}
		if c.Label != "" && !slices.Contains(legend, c) {
			legend = append(legend, c)
		}
	}
	if hatched {
		legend = append(legend, palette.ByName)
	}
	return legend
}
