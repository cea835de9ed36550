package ascend

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

var fusedTypes = []string{
	"allgathermatmul", "matmulreducescatter", "matmulallreduce", "alltoallallgatherbatchmatmul",
	"alltoallvgroupedmatmul", "groupedmatmulalltoallv", "moedistributedispatch", "moedistributecombine",
}

// fusedName tells whether a name is that of an mc2 operator, a matrix multiplication fused with its collective.
func fusedName(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(fusedTypes, func(t string) bool { return strings.Contains(name, t) })
}

// dropTwins leaves out the AI CPU's half of a fused kernel where its operation has a row too.
func (rec *record) dropTwins() {
	var named []capture.Span
	for i := range rec.tasks {
		if t := &rec.tasks[i]; t.comm != nil && !t.comm.twin && fusedName(rec.rank.Names[t.Name]) {
			named = append(named, capture.Span{Start: t.Start, End: t.Start + t.Dur})
		}
	}
	rec.tasks = slices.DeleteFunc(rec.tasks, func(t task) bool {
		if t.comm == nil || !t.comm.twin {
			return false
		}
		n := sort.Search(len(named), func(n int) bool { return named[n].End > t.Start })
		return n < len(named) && named[n].Start <= t.Start+t.Dur
	})
	rec.byName = nil
}

// pairFused gives each fused kernel a Comm like that of the operation which runs beside it.
func (rec *record) pairFused() {
	r := &rec.rank
	fused := make([]bool, len(r.Names))
	for i, name := range r.Names {
		fused[i] = fusedName(name)
	}
	fusedOp := make([]bool, len(r.Ops))
	for i := range r.Ops {
		fusedOp[i] = fusedName(r.Ops[i].Name)
	}
	var operations []*task
	for i := range rec.tasks {
		if t := &rec.tasks[i]; t.comm != nil && fused[t.Name] {
			operations = append(operations, t)
		}
	}
	for i := range rec.tasks {
		t := &rec.tasks[i]
		var name string
		switch {
		case t.Kind != trace.Compute:
			continue
		case fused[t.Name]:
			name = r.Names[t.Name]
		case t.op != capture.None && fusedOp[t.op]:
			name = r.Ops[t.op].Name
		default:
			continue
		}
		c := capture.NoComm()
		c.Collective, c.Fused = collectiveOf(name), true
		middle := t.Start + t.Dur/2
		n := sort.Search(len(operations), func(n int) bool { return operations[n].Start > middle })
		most := time.Duration(0)
		for _, o := range operations[max(0, n-1):min(len(operations), n+1)] {
			if shared := min(o.Start+o.Dur, t.Start+t.Dur) - max(o.Start, t.Start); shared > most {
				c, most = r.Comms[o.Comm], shared
			}
		}
		t.Comm, r.Comms = int32(len(r.Comms)), append(r.Comms, c)
	}
}
