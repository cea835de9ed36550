package commrules

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// verdict is what the rules, or else its own words, say of one event's name.
type verdict struct {
	judged     bool
	rule       *rule // nil when none matches
	own        bool  // the rule is the user's
	collective trace.Collective

	local, peerCopy bool // only without a rule
}

func (rs *Rules) judge(name string, kind trace.Kind, stated bool) verdict {
	type question struct {
		name           string
		isCopy, stated bool
	}
	q := question{name, kind == trace.Copy, stated}
	v, ok := rs.verdicts.Load(q)
	if !ok {
		v, _ = rs.verdicts.LoadOrStore(q, rs.decide(name, kind, stated))
	}
	return v.(verdict)
}

func (rs *Rules) decide(name string, kind trace.Kind, stated bool) verdict {
	lower := strings.ToLower(name)
	if kind == trace.Copy {
		return verdict{judged: true, peerCopy: isPeerCopy(lower)}
	}
	rules := rs.rules
	if stated {
		rules = rules[:rs.own] // its author stated each event's kind
	}
	for i := range rules {
		if r := &rules[i]; r.matches(lower) {
			v := verdict{judged: true, rule: r, own: i < rs.own, collective: r.collective}
			if v.collective == trace.UnknownCollective {
				v.collective = collectiveIn(lower)
			}
			return v
		}
	}
	own := ownName(name)
	return verdict{judged: true, collective: namedAfter(own), local: worksLocally(name, own)}
}

// Apply returns r with the events that communicate marked so, each with a Comm:
// the kernels that the rules name and, where the format does not mark
// communication itself, those that their context shows. What the capture recorded of an
// operation outranks what its kernel's name suggests. r is not changed, and
// shares with the result whatever is the same.
func (rs *Rules) Apply(r *capture.Rank) *capture.Rank {
	m := newMarker(r)
	verdicts := make([]verdict, len(r.Names))
	unmarked := !r.Format.Has(capture.MarkedCommunication) && !r.Format.Has(capture.Stated)
	ofOp := operatorSurroundings(r)
	var found []finding
	for i, kind := range r.Events.Kind {
		if kind == trace.Memset {
			continue
		}
		v := &verdicts[r.Events.Name[i]]
		if !v.judged {
			*v = rs.judge(r.Name(i), kind, r.Format.Has(capture.Stated))
		}
		switch recorded := r.Comm(i); {
		case recorded != nil && recorded.Fused:
		case v.rule == nil && unmarked && kind != trace.Communication:
			call := r.Events.Call[i]
			if kind != trace.Copy && (v.local || call != capture.None && ofOp[r.Calls[call].Op].local) {
				continue
			}
			if comm, ok := v.byContext(r, i, surroundingsOf(r, ofOp, call)); ok {
				found = append(found, finding{i, comm})
			}
		case v.rule == nil:
		case !v.rule.Compute:
			m.mark(i, v.complete(recorded))
		case v.own:
			m.kinds.set(i, trace.Compute)
		}
	}
	m.markParts(found)
	return m.out
}

// finding is an event that its context shows to communicate.
type finding struct {
	event int
	comm  capture.Comm
}

// marker changes a copy of a rank.
type marker struct {
	out   *capture.Rank
	kinds lazyCopy[trace.Kind]
	comms lazyCopy[int32]
	added map[capture.Comm]int32
}

func newMarker(r *capture.Rank) *marker {
	out := new(*r)
	out.Comms = slices.Clip(r.Comms)
	return &marker{out, lazyCopy[trace.Kind]{column: &out.Events.Kind}, lazyCopy[int32]{column: &out.Events.Comm}, map[capture.Comm]int32{}}
}

func (m *marker) mark(i int, comm capture.Comm) {
	m.kinds.set(i, trace.Communication)
	if recorded := m.out.Comm(i); recorded != nil && comm == *recorded {
		return
	}
	index, ok := m.added[comm]
	if !ok {
		index = int32(len(m.out.Comms))
		m.added[comm], m.out.Comms = index, append(m.out.Comms, comm)
	}
	m.comms.set(i, index)
}

// markParts marks what context found. Where several events carry out one
// recorded operation, as a copy to each peer does, none of them moves its whole
// size or stands for its place in the group's sequence.
func (m *marker) markParts(found []finding) {
	if len(found) == 0 {
		return
	}
	events := m.out.Events
	operation := func(i int) [2]int32 { return [2]int32{events.Comm[i], events.Call[i]} }
	parts := map[[2]int32]int{}
	for _, f := range found {
		parts[operation(f.event)]++
	}
	for i, kind := range events.Kind {
		if kind == trace.Communication && parts[operation(i)] > 0 {
			parts[operation(i)]++
		}
	}
	for _, f := range found {
		if parts[operation(f.event)] > 1 {
			f.comm.In, f.comm.Out, f.comm.Seq = capture.None, capture.None, capture.None
		}
		m.mark(f.event, f.comm)
	}
}

// complete fills in what the capture did not record of an operation.
func (v *verdict) complete(recorded *capture.Comm) capture.Comm {
	comm := capture.NoComm()
	if recorded != nil {
		comm = *recorded
	}
	if comm.Collective == trace.UnknownCollective {
		comm.Collective = v.collective
	}
	if v.rule.Dimension != "" && (v.own || !comm.HasDimension) {
		comm.Dimension, comm.HasDimension = v.rule.dimension, true
	}
	return comm
}

// lazyCopy changes a column, copying it first.
type lazyCopy[T comparable] struct {
	column *[]T
	copied bool
}

func (c *lazyCopy[T]) set(i int, v T) {
	if (*c.column)[i] == v {
		return
	}
	if !c.copied {
		*c.column, c.copied = slices.Clone(*c.column), true
	}
	(*c.column)[i] = v
}
