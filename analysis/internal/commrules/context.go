package commrules

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// A list of names is always behind the libraries. So a kernel that no rule
// names still communicates if it is named after a collective or launched inside
// one, unless it only prepares a buffer.

// ownName returns a kernel's name without namespaces, template arguments and underscores, in lower case.
func ownName(name string) string {
	return strings.ReplaceAll(strings.ToLower(text.Function(name, 300)), "_", "")
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// worksLocally reports whether a name is that of something that packs, unpacks
// or computes. A compiler's kernels carry the names of the operators beside
// them, and a product fused with its collective counts as computing.
func worksLocally(name, own string) bool {
	if namedAfter(own) != trace.UnknownCollective {
		own = strings.ReplaceAll(own, "packed", "") // the form of its data, not its task
	}
	return containsAny(name, "at::native", "2at6native", "triton_poi", "triton_red", "triton_per", "triton_tem", "triton_for", "Cijk_") ||
		containsAny(strings.ReplaceAll(strings.ReplaceAll(own, "packet", ""), "prefill", ""), "copy", "memcpy", "memset", "fill", "pack", "permut", "transpose", "chunkcat", "concat", "sort",
			"elementwise", "prepare", "preprocess", "postprocess", "metadata", "offsets", "layout", "gemm", "matmul", "scaledmm", "groupedmm", "addmm", "nvjet", "xmma")
}

// namedAfter returns the collective in a kernel's own name. A lone "reduce",
// "gather" or "scatter" does not count, since local kernels are called so too.
func namedAfter(own string) trace.Collective {
	switch {
	case containsAny(own, "smallreduce", "smallgather"): // these hold "allreduce" and "allgather" by chance
	case strings.Contains(own, "reducescatter"):
		return trace.ReduceScatter
	case strings.Contains(own, "allreduce"):
		return trace.AllReduce
	case strings.Contains(own, "allgather"):
		return trace.AllGather
	case containsAny(own, "alltoall", "all2all"):
		return trace.AllToAll
	}
	return trace.UnknownCollective
}

// isPeerCopy reports whether a copy goes from one device to another.
func isPeerCopy(lower string) bool { return containsAny(lower, "ptop", "p2p", "peer") }

// surroundings is what the operators around a launch say of it.
type surroundings struct {
	inCollective bool
	// local says that the innermost one is PyTorch's own, such as the copy that flattens a list of tensors.
	local      bool
	collective trace.Collective
	// overlapped says that one is a layer of Transformer Engine, whose peer copies are its tensor-parallel exchange.
	overlapped bool
	// mapped says that one reads its peers' symmetric memory, which is recorded as a copy within the device.
	mapped bool
}

// operatorSurroundings returns what each of a rank's operators says by itself.
func operatorSurroundings(r *capture.Rank) []surroundings {
	ofOp := make([]surroundings, len(r.Ops))
	for i, op := range r.Ops {
		s := &ofOp[i]
		switch space, name, spaced := strings.Cut(op.Name, "::"); {
		case space == "aten":
			s.local = true
		case space == "c10d" || space == "_c10d_functional" || space == "c10d_functional" || space == "symm_mem" || space == "record_param_comms":
			s.inCollective, s.collective = true, collectiveIn(strings.ToLower(name))
			s.mapped = strings.HasPrefix(name, "_low_contention_")
		case spaced && space != "autograd": // a server's own, such as vllm::all_reduce
			own := ownName(name)
			if !worksLocally(name, own) && !containsAny(own, "norm", "quant") {
				s.collective = namedAfter(own)
			}
			s.inCollective = s.collective != trace.UnknownCollective
		default:
			s.overlapped = slices.Contains([]string{"_Linear", "_LayerNormLinear", "_LayerNormMLP"}, strings.TrimSuffix(op.Name, "Backward"))
		}
	}
	return ofOp
}

// surroundingsOf returns those of a call, which may be None.
func surroundingsOf(r *capture.Rank, ofOp []surroundings, call int32) (s surroundings) {
	if call != capture.None {
		s.local = ofOp[r.Calls[call].Op].local
	}
	for ; call != capture.None; call = r.Calls[call].Parent {
		outer := ofOp[r.Calls[call].Op]
		s.inCollective, s.overlapped, s.mapped = s.inCollective || outer.inCollective, s.overlapped || outer.overlapped, s.mapped || outer.mapped
		if s.collective == trace.UnknownCollective {
			s.collective = outer.collective
		}
	}
	return s
}

// byContext returns the operation that event i is part of, if it communicates although no rule names it.
func (v *verdict) byContext(r *capture.Rank, i int, around surroundings) (capture.Comm, bool) {
	comm, recorded := capture.NoComm(), r.Comm(i)
	if recorded != nil {
		comm = *recorded
	}
	inside := recorded != nil || around.inCollective
	switch {
	case comm.Group != capture.None && r.Groups[comm.Group].Size == 1:
		return comm, false
	case r.Events.Kind[i] == trace.Copy && v.peerCopy && !inside && around.overlapped:
		comm.Collective, comm.Dimension, comm.HasDimension = trace.SendRecv, trace.TP, true
	case r.Events.Kind[i] == trace.Copy:
		if peer := v.peerCopy || around.mapped && strings.Contains(r.Name(i), "DtoD"); !peer || !inside {
			return comm, false
		}
	case v.local || around.local || !inside && v.collective == trace.UnknownCollective:
		return comm, false
	}
	for _, c := range []trace.Collective{v.collective, around.collective} {
		if comm.Collective == trace.UnknownCollective {
			comm.Collective = c
		}
	}
	return comm, true
}
