package present

import (
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/stage/layout"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

type topologyDocument struct {
	Layout         *ranktree.Layout      `json:"layout"`
	MissingRanks   []int                 `json:"missing_ranks"`
	StepComm       costsDocument         `json:"step_comm_ns"`
	StepCommFigure *profiletime.Profile  `json:"step_comm_figures"`
	Pipeline       *profiletime.Pipeline `json:"pipeline,omitempty"`
	Collectives    []collectiveDocument  `json:"collectives"`
	Tree           *nodeDocument         `json:"tree"`
}

type topologyRankDocument struct {
	ranktree.Coord
	profileDocument
}

type topologyStepDocument struct{ profileDocument }

type profileDocument struct {
	Comm    costsDocument        `json:"comm_ns"`
	Figures *profiletime.Profile `json:"comm_figures"`
}

type costsDocument map[trace.Dimension]profiletime.Cost

type collectiveDocument struct {
	Kind    string `json:"kind"`
	Members []int  `json:"members"`
	profiletime.Collective
}

// nodeDocument is a node of the tree. One whose ranks are all missing lists no children.
type nodeDocument struct {
	*ranktree.Node
	StepComm    costsDocument        `json:"step_comm_ns"`
	StepFigures *profiletime.Profile `json:"step_comm_figures"`
	Account     diagnose.Account     `json:"account,omitempty"`
	Children    []*nodeDocument      `json:"children,omitempty"`
}

func describeCosts(p *profiletime.Profile) costsDocument {
	costs := costsDocument{}
	for _, c := range p.Costs {
		costs[c.Dimension] = c
	}
	return costs
}

func (j View) describeNode(n *ranktree.Node) *nodeDocument {
	p := j.Comm.Model.Mean(n.Present)
	doc := &nodeDocument{Node: n, StepComm: describeCosts(&p), StepFigures: &p}
	if len(n.Present) > 0 {
		doc.Account = j.Account.Of(n.Present...)
		for _, child := range n.Children {
			if len(child.Present) == 0 && len(n.Children) > layout.MostListedChildren {
				continue
			}
			doc.Children = append(doc.Children, j.describeNode(child))
		}
	}
	return doc
}

func (j View) describeTopology(doc *document) {
	layout, model := j.Layout.Layout, j.Comm.Model
	doc.topologyDocument = topologyDocument{
		Layout: layout, MissingRanks: j.Layout.Tree.Root.Missing(), Tree: j.describeNode(j.Layout.Tree.Root),
		StepComm: describeCosts(&model.PerStep), StepCommFigure: &model.PerStep,
		Collectives: make([]collectiveDocument, len(model.Collectives)),
	}
	if layout.PP > 1 {
		doc.Pipeline = &model.Pipeline
	}
	for i, c := range model.Collectives {
		doc.Collectives[i] = collectiveDocument{Kind: c.Kind.String(), Members: c.Members, Collective: c}
	}
	for i := range model.Ranks {
		r, rank := &model.Ranks[i], &doc.Ranks[i]
		rank.topologyRankDocument = topologyRankDocument{layout.Coord(r.ID), profileDocument{describeCosts(&r.Capture), &r.Capture}}
		for s := range r.Steps {
			p := &r.Steps[s].Profile
			rank.Steps[s].topologyStepDocument = topologyStepDocument{profileDocument{describeCosts(p), p}}
		}
	}
}
