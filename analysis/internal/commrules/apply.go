package commrules

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// verdict is what the rules say of one kernel name.
type verdict struct {
	judged     bool
	rule       *rule // nil when none matches
	own        bool  // the rule is the user's
	collective trace.Collective
}

func (rs *Rules) judge(name string, stated bool) verdict {
	lower := strings.ToLower(name)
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
	return verdict{judged: true}
}

// Apply returns r with the kernels that the rules name marked as
// communication, each with a Comm. What the capture recorded of an operation
// outranks what its kernel's name suggests. r is not changed, and shares with
// the result whatever is the same.
func (rs *Rules) Apply(r *capture.Rank) *capture.Rank {
	out := *r
	out.Comms = slices.Clip(r.Comms)
	verdicts := make([]verdict, len(r.Names))
	kinds := lazyCopy[trace.Kind]{column: &out.Events.Kind}
	comms := lazyCopy[int32]{column: &out.Events.Comm}
	added := map[capture.Comm]int32{}
	for i, kind := range r.Events.Kind {
		if kind != trace.Compute && kind != trace.Communication {
			continue
		}
		v := &verdicts[r.Events.Name[i]]
		if !v.judged {
			*v = rs.judge(r.Name(i), r.Format.Has(capture.Stated))
		}
		if v.rule == nil {
			continue
		}
		recorded := r.Comm(i)
		if recorded != nil && recorded.Fused {
			continue
		}
		if v.rule.Compute {
			if v.own {
				kinds.set(i, trace.Compute)
			}
			continue
		}
		kinds.set(i, trace.Communication)
		comm := v.complete(recorded)
		if recorded != nil && comm == *recorded {
			continue
		}
		index, ok := added[comm]
		if !ok {
			index = int32(len(out.Comms))
			added[comm], out.Comms = index, append(out.Comms, comm)
		}
		comms.set(i, index)
	}
	return &out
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
