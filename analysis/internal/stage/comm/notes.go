package comm

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// noteWorkedOutFacts names what a reader works out where the files are
// silent. It goes by the marks that each leaves, so that digests give the same notes.
func (c *Result) noteWorkedOutFacts() {
	var groups, sizes, phases []int
	for _, r := range c.Matched.Ranks {
		if !r.Format.Has(capture.LinkTraffic) {
			continue
		}
		if slices.ContainsFunc(r.Groups, func(g capture.Group) bool { return g.Size > 0 && g.Members == nil }) {
			groups = append(groups, r.ID)
		}
		if slices.ContainsFunc(r.Comms, func(c capture.Comm) bool {
			return c.In != capture.None && (c.Type.Size() == 0 || c.Collective == trace.AllToAll)
		}) {
			sizes = append(sizes, r.ID)
		}
		launched := slices.ContainsFunc(r.Events.Flags, func(f capture.Flags) bool { return f&capture.Launched != 0 })
		if !launched && slices.ContainsFunc(r.Events.Phase, func(p trace.Phase) bool { return p != trace.UnknownPhase }) {
			phases = append(phases, r.ID)
		}
	}
	if len(groups) > 0 {
		c.Assumef("The members of some groups are not recorded on %s, so their sizes come from the links in use, and may be too low for a group that spans hosts.", text.Ranks(groups))
	}
	if len(sizes) > 0 {
		c.Assumef("Some message sizes are not recorded on %s, and are worked out from the bytes on the links; bandwidths rest on them.", text.Ranks(sizes))
	}
	if len(phases) > 0 {
		c.Assumef("The host's side is not recorded on %s, so forward, backward and optimizer are told apart by kernel names.", text.Ranks(phases))
	}
}

func (c *Result) noteHostCollectives() {
	var ids []int
	for _, r := range c.Matched.Ranks {
		if idle.HasHostCollectives(r) {
			ids = append(ids, r.ID)
		}
	}
	if len(ids) > 0 {
		c.Assumef("Collectives over Gloo run no kernel on %s, so their time counts as free and copy, not as communication.", text.Ranks(ids))
	}
}
