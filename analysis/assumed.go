package analysis

import (
	"maps"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// noteAssumedFlops names the assumptions on which a fair share of the matrix flops, and so HFU, rests.
func (j *Job) noteAssumedFlops() {
	var all float64
	byNote := map[string]float64{}
	for _, o := range j.roofline.operators {
		flops := o.Work.MatrixFlops * float64(o.Calls)
		if all += flops; o.Work.Note != "" && flops > 0 {
			byNote[o.Work.Note] += flops
		}
	}
	for _, note := range slices.Sorted(maps.Keys(byNote)) {
		if share := byNote[note] / all; share >= worthSaying {
			j.assumef("%s of the matrix flops rest on an assumption: %s.", text.Percent(share), note)
		}
	}
}

// noteWorkedOutFacts names what a reader works out where the files are
// silent. It goes by the marks that each leaves, so that digests give the same notes.
func (j *Job) noteWorkedOutFacts() {
	var groups, sizes, phases []int
	for _, r := range j.ranks {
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
		j.assumef("The members of some groups are not recorded on %s, so their sizes come from the links in use, and may be too low for a group that spans hosts.", text.Ranks(groups))
	}
	if len(sizes) > 0 {
		j.assumef("Some message sizes are not recorded on %s, and are worked out from the bytes on the links; bandwidths rest on them.", text.Ranks(sizes))
	}
	if len(phases) > 0 {
		j.assumef("The host's side is not recorded on %s, so forward, backward and optimizer are told apart by kernel names.", text.Ranks(phases))
	}
}
