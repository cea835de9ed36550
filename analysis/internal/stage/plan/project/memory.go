package project

import (
	"math"

	"github.com/rankbook/rankbook/analysis/internal/stage/plan/model"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// checkMemory says whether the changed job is sure to fit. It is if it needs no
// more than the job that ran on no smaller a device, or if the most that it may need fits.
func (p *projector) checkMemory() {
	r, from, to := p.result, p.from.device, p.to.device
	var grows bool
	var most float64
	var why string
	if p.model != nil {
		grows, most, why = p.modelMemory()
	} else {
		grows, most, why = p.boundMemory()
	}
	shrinks := to.MemoryBytes < thresholds.sameMemory*from.MemoryBytes || from.MemoryBytes == 0 && to.Name != from.Name
	if !grows && !shrinks || most > 0 && most <= math.Ceil(model.Usable(to.MemoryBytes)) {
		return
	}
	r.MayNotFit = true
	verdict, room := "May not fit", "the memory of "+to.Name+" is not known"
	if to.MemoryBytes > 0 {
		room = text.Bytes(model.Usable(to.MemoryBytes)) + " of " + to.Name + " can be used"
		if r.Memory.Known && float64(r.Memory.Value.Expected) > to.MemoryBytes {
			verdict = "Does not fit"
		}
	}
	p.cautionf("%s: %s, and %s.", verdict, why, room)
}

func (p *projector) modelMemory() (grows bool, most float64, why string) {
	r, traced := p.result, p.options.Description.Run.Layout
	l := traced
	l.Device, l.Devices, l.TP, l.CP, l.PP, l.DP, l.EP = p.to.device.Name, p.to.World(), p.to.TP, p.to.CP, p.to.PP, p.to.DP, p.to.EP
	l.VirtualStages, l.ZeRO, l.Recompute = int(p.to.chunks), p.to.zero, p.to.recompute
	// A job that has no tensor parallelism yet would get it with sequence parallelism.
	l.SequenceParallel = traced.SequenceParallel || traced.TP == 1
	sequences := float64(traced.MicroBatch) * p.to.size
	l.MicroBatch = int(math.Ceil(sequences - 1e-6))
	l.GlobalBatch = l.MicroBatch * int(p.to.microbatches) * l.DP
	if p.target.Layout.Devices > 0 {
		l.SequenceParallel = p.target.Layout.SequenceParallel
	}
	l = model.Canonical(l)
	if r.Layout = table.Known(l); math.Abs(sequences-float64(l.MicroBatch)) > 1e-6 {
		r.Layout = table.Unknown[plan.Layout]("the batch does not divide into whole sequences")
	}
	bytes, parts := p.model.Memory(&l)
	r.Memory, r.MemoryParts = table.Known(bytes), table.Known(parts)
	for _, note := range p.options.Description.Assumptions {
		p.assumef("%s", note)
	}
	return p.model.ExpectedMemory(&l) > p.model.ExpectedMemory(&traced), float64(bytes.High), "the fullest rank needs " + bytes.String()
}

// boundMemory is for a job whose model is not known. Any part of its memory may
// be sharded over any of its ranks, so all of it may grow as much as any part can.
func (p *projector) boundMemory() (grows bool, most float64, why string) {
	r, from, to := p.result, p.from, p.to
	ratio := func(before, after int) float64 { return float64(before) / float64(after) }
	inFlight := func(s setup) float64 { return s.tokens() * min(s.microbatches, float64(s.PP)) / float64(s.PP) }
	growth := max(1, ratio(from.World(), to.World()), ratio(from.TP*from.PP, to.TP*to.PP), ratio(from.TP*from.PP*from.EP, to.TP*to.PP*to.EP),
		ratio(from.EP, to.EP), to.tokens()/from.tokens(), inFlight(to)/inFlight(from))

	unknown := p.options.Description.Unknown
	r.Layout, r.Memory, r.MemoryParts = table.Unknown[plan.Layout](unknown), table.Unknown[plan.Bytes](unknown), table.Unknown[plan.MemoryParts](unknown)
	peak := max(p.Work.Allocated, p.Work.Reserved)
	switch {
	case peak == 0 || !p.Work.bothEnds:
		why = "the memory that the job needs is not known (profile_memory=True records it)"
		if growth > 1 {
			why = "each device may hold more than in the capture, " + why
		}
		return growth > 1, 0, why
	case to.Sizes == from.Sizes && to.size == 1 && growth == 1:
		r.Memory = table.Known(plan.Bytes{Low: p.Work.Allocated, Expected: p.Work.Allocated, High: peak})
	}
	return growth > 1, growth * float64(peak), "the fullest rank may need up to " + text.Bytes(growth*float64(peak))
}
