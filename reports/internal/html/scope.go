package html

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/ranktree"
	jobchart "github.com/rankbook/rankbook/internal/chart/job"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// scope is a set of ranks that the reader can choose. It is the type Scope of the script.
type scope struct {
	ID    string `json:"id"`
	Label string `json:"label"`
	About string `json:"about"`
	Ranks []int  `json:"ranks"` // those present; nil for the whole job

	group string // its heading in the list of choices
	rows  int    // the most rows to give a long table
}

const jobID = "all"

var wholeJob = scope{ID: jobID, rows: jobRows}

func (s scope) isJob() bool { return s.ID == jobID }

// meets reports whether any of some ranks is in the scope.
func (s scope) meets(ranks []int) bool {
	return s.isJob() || slices.ContainsFunc(ranks, func(rank int) bool {
		_, ok := slices.BinarySearch(s.Ranks, rank)
		return ok
	})
}

// whose says whose figures a panel has, as in "on rank 3".
func (s scope) whose() string {
	switch {
	case s.isJob():
		return "of the mean rank"
	case len(s.Ranks) == 1:
		return "on " + text.Ranks(s.Ranks)
	}
	return "as the mean over the " + text.Plural(len(s.Ranks), "chosen rank")
}

// reword corrects the notes and definitions of the job's tables, which speak of all ranks.
func (s scope) reword(m markup) markup {
	if s.isJob() {
		return m
	}
	html := strings.ReplaceAll(string(m), "as the mean over ranks and usual steps", s.whose()+", over the usual steps")
	return markup(strings.ReplaceAll(html, "as the mean over the ranks.", s.whose()+"."))
}

// scopes is all that can be chosen in one job. Each set of ranks occurs once.
type scopes struct {
	list []scope
	ids  map[string]string // by set of ranks
}

func newScopes(r *content.Report, view *jobchart.View) *scopes {
	job := r.Job
	layout, present := job.Layout(), job.Ranks()
	all := &scopes{ids: map[string]string{fmt.Sprint(present): jobID}}
	// Ranks come first, so that a node with one rank goes by that rank's name.
	stages := make([][]int, layout.PP)
	for _, rank := range present {
		about := jobchart.Place(layout, rank)
		if host := view.Host(rank); host != "" {
			about += ", on " + host
		}
		all.add(scope{ID: model.RankLink(rank), Label: fmt.Sprintf("Rank %d", rank), About: about, Ranks: []int{rank}, group: "Ranks"})
		stage := layout.Coord(rank).PP
		stages[stage] = append(stages[stage], rank)
	}
	singles := len(all.list)
	for stage, ranks := range stages {
		all.add(scope{ID: fmt.Sprintf("stage-%d", stage), Label: fmt.Sprintf("Stage %d", stage), Ranks: ranks, group: "Stages"})
	}
	var walk func(n *ranktree.Node, path []string)
	walk = func(n *ranktree.Node, path []string) {
		for _, child := range n.Children {
			own := path
			if len(n.Children) > 1 {
				own = append(slices.Clip(path), nodeName(child))
			}
			if len(child.Present) > 1 && len(own) > 0 {
				label := strings.Join(own, ", ")
				id := strings.NewReplacer(", ", "-", " ", "-").Replace(label)
				all.add(scope{ID: id, Label: capital(label), Ranks: child.Present, group: "Parts of the tree"})
				walk(child, own)
			} else if len(child.Present) > 1 {
				walk(child, own)
			}
		}
	}
	walk(job.Tree().Root, nil)
	for i, f := range r.Findings {
		all.add(scope{ID: fmt.Sprintf("finding-%d", i+1), Label: fmt.Sprintf("Ranks of finding %d", i+1), Ranks: f.Ranks, group: "Findings"})
	}
	all.list = slices.Concat(all.list[singles:], all.list[:singles])
	return all
}

// jobRows is the most rows that a long table has for the whole job.
const jobRows = 1000

func nodeName(n *ranktree.Node) string {
	names := map[ranktree.Category]string{ranktree.DPLevel: "replica", ranktree.PPLevel: "stage", ranktree.CPLevel: "cp", ranktree.TPLevel: "tp"}
	return fmt.Sprintf("%s %d", names[n.Category], n.Index)
}

func capital(s string) string { return strings.ToUpper(s[:1]) + s[1:] }

func (a *scopes) add(s scope) {
	s.Ranks = slices.Sorted(slices.Values(s.Ranks))
	if len(s.Ranks) == 0 || a.idOf(s.Ranks) != "" {
		return
	}
	if s.About == "" {
		s.About = text.Ranks(s.Ranks)
	}
	a.ids[fmt.Sprint(s.Ranks)], a.list = s.ID, append(a.list, s)
}

// idOf returns the id of the scope with exactly these ranks, or "".
func (a *scopes) idOf(ranks []int) string {
	return a.ids[fmt.Sprint(slices.Sorted(slices.Values(ranks)))]
}

// scopeGroup is the scopes under one heading of the list of choices.
type scopeGroup struct {
	Label  string
	Scopes []scope
}

func (a *scopes) groups() []scopeGroup {
	var groups []scopeGroup
	for _, s := range a.list {
		if len(groups) == 0 || groups[len(groups)-1].Label != s.group {
			groups = append(groups, scopeGroup{Label: s.group})
		}
		last := &groups[len(groups)-1]
		last.Scopes = append(last.Scopes, s)
	}
	return groups
}

// packed is the type Scopes of the script.
type packed struct {
	Scopes   []scope  `json:"scopes"`
	PerBlock int      `json:"perBlock"`
	Blocks   [][]byte `json:"blocks"`
}

const perBlock = 32

// pack draws the panels for every scope.
func (a *scopes) pack(ctx context.Context, panels []func(scope) markup) (*packed, error) {
	const (
		rowBudget  = 24_000  // for one table, over all scopes
		byteBudget = 4 << 20 // for all blocks
		fewestRows = 8
	)
	blocks := slices.Collect(slices.Chunk(a.list, perBlock))
	// The more ranks there are, the shorter each one's tables must be for the file to stay small.
	rows := max(fewestRows, min(jobRows, rowBudget/len(a.list)))
	p, trial := &packed{Scopes: a.list, PerBlock: perBlock, Blocks: make([][]byte, len(blocks))}, len(blocks)/2
	for rows > fewestRows && len(blocks) > 2 {
		if block := packBlock(blocks[trial], panels, rows); len(block)*len(blocks) <= byteBudget {
			p.Blocks[trial] = block
			break
		}
		rows = max(fewestRows, rows*2/3)
	}
	return p, parallel.Each(ctx, len(blocks), func(i int) error {
		if p.Blocks[i] == nil {
			p.Blocks[i] = packBlock(blocks[i], panels, rows)
		}
		return nil
	})
}

// packBlock returns gzipped text with a form feed after each panel, and within a
// panel a vertical tab after each scope; escaped text holds neither. One panel's
// versions differ in little but digits, so side by side they shrink tenfold.
func packBlock(block []scope, panels []func(scope) markup, rows int) []byte {
	var plain bytes.Buffer
	for _, draw := range panels {
		for _, s := range block {
			s.rows = rows
			plain.WriteString(string(s.reword(draw(s))) + "\v")
		}
		plain.WriteString("\f")
	}
	return zipped(plain.Bytes())
}
