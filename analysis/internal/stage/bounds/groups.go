package bounds

import (
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Group is the time that some of a rank's events took in its usual steps.
type Group struct {
	// Bounds holds computing and exposed communication.
	Bounds roofline.Breakdown
	// Own is the part of that which no group nested in this one has.
	Own time.Duration
}

// Groups holds groups by name. The name "" is for events that belong to none.
// Those that a Rank returns are kept for the next caller: do not change them.
type Groups map[string]Group

// Add adds to the group of that name.
func (g Groups) Add(name string, more Group) {
	g[name] = Group{g[name].Bounds.Add(more.Bounds), g[name].Own + more.Own}
}

// ByPhase groups events by the phase that launched them.
func (r *Rank) ByPhase() Groups { return r.groups().byPhase }

// BySource groups events by the line of the user's code that launched them.
func (r *Rank) BySource() Groups { return r.groups().bySource }

// ByAnnotation groups events by every named range around their launch.
func (r *Rank) ByAnnotation() Groups { return r.groups().byAnnotation }

type groupings struct{ byPhase, bySource, byAnnotation Groups }

// group divides the usual steps' computing and exposed communication in all three ways at once.
func (r *Rank) group() groupings {
	t := r.Timeline
	// The last two begin with a place for None.
	phases := make([]roofline.Breakdown, trace.Optimizer+1)
	sources, scopes := make([]roofline.Breakdown, len(t.Names)+1), make([]roofline.Breakdown, len(t.Scopes)+1)
	add := func(i, w int, d time.Duration) {
		if t.Windows[w].Usual {
			bound := r.Bound(i)
			*partOf(&phases[min(t.Events.Phase[i], trace.Optimizer)], bound) += d
			*partOf(&sources[t.Events.Source[i]+1], bound) += d
			*partOf(&scopes[t.Events.Scope[i]+1], bound) += d
		}
	}
	r.shareComputing(add)
	r.shareExposed(add)
	return groupings{
		byPhase:      flat(phases, func(key int) string { return trace.Phase(key).String() }),
		bySource:     flat(sources, func(key int) string { return t.Names[key-1] }),
		byAnnotation: nested(scopes, t.Scopes),
	}
}

// flat names all sums but the first, which is of the events in no group.
func flat(sums []roofline.Breakdown, name func(key int) string) Groups {
	groups := Groups{}
	for key, b := range sums {
		switch {
		case b.Total() == 0:
		case key == 0:
			groups.Add("", Group{b, b.Total()})
		default:
			groups.Add(name(key), Group{b, b.Total()})
		}
	}
	return groups
}

// nested adds each scope's sum to every range around it.
func nested(sums []roofline.Breakdown, scopes []capture.Scope) Groups {
	groups := Groups{}
	countedFor := map[string]int{} // a name that nests in itself counts once
	for key, b := range sums {
		own := b.Total()
		for s := int32(key - 1); b.Total() > 0 && s != capture.None; s = scopes[s].Parent {
			if name := scopes[s].Name; scopes[s].Kind == capture.AnnotationSpan && countedFor[name] != key && !NamesCollective(name) {
				countedFor[name] = key
				groups.Add(name, Group{b, own})
				own = 0
			}
		}
		if own > 0 {
			groups.Add("", Group{b, own})
		}
	}
	return groups
}

// NamesCollective reports whether a range is the one that a backend puts around each of its collectives.
func NamesCollective(scope string) bool {
	backend, _, ok := strings.Cut(scope, ":")
	return ok && (backend == "nccl" || backend == "gloo" || backend == "hccl" || backend == "xccl" || backend == "ucc" || backend == "mpi")
}

// Gather is one module's parameter gathers in a rank's usual steps.
type Gather struct {
	Calls         float64
	Time, Exposed time.Duration
}

// FSDPGathers returns the all-gathers that FSDP launched, by module. The name
// is "" where FSDP gave none, as for the root module.
func (r *Rank) FSDPGathers() map[string]Gather { return r.gathers() }

func (r *Rank) findGathers() map[string]Gather {
	t := r.Timeline
	modules, found := make([]*string, len(t.Scopes)), false
	for s, scope := range t.Scopes {
		if module, ok := gatheredModule(scope.Name); ok {
			modules[s], found = &module, true
		} else if scope.Parent != capture.None {
			modules[s] = modules[scope.Parent]
		}
	}
	if !found {
		return nil
	}
	gathers := map[string]Gather{}
	add := func(i, w int, more Gather) {
		s, comm := t.Events.Scope[i], t.Comm(i)
		if s == capture.None || modules[s] == nil || !t.Windows[w].Usual ||
			comm != nil && comm.Collective != trace.AllGather && comm.Collective != trace.UnknownCollective {
			return
		}
		g := gathers[*modules[s]]
		gathers[*modules[s]] = Gather{g.Calls + more.Calls, g.Time + more.Time, g.Exposed + more.Exposed}
	}
	for i, kind := range t.Events.Kind {
		if kind == trace.Communication {
			add(i, t.WindowOf(i), Gather{Calls: 1, Time: t.Events.Dur[i]})
		}
	}
	r.shareExposed(func(i, w int, d time.Duration) { add(i, w, Gather{Exposed: d}) })
	return gathers
}

// gatheredModule reads a range such as "FSDP::all_gather (layers.0)". The
// first version of FSDP gathers inside its hooks and names no module.
func gatheredModule(scope string) (module string, ok bool) {
	name, rest, _ := strings.Cut(scope, " (")
	if name == "FSDP::all_gather" || strings.HasPrefix(name, "FullyShardedDataParallel._pre_") {
		return strings.TrimSuffix(rest, ")"), true
	}
	return "", false
}
