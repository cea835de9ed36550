package link

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// A name is what a text says in each place where it can stand, worked out when first asked.
type name struct {
	host  *hostName
	frame *frameName
	call  *callName
}

// A hostName is an operator's or an annotation's.
type hostName struct {
	role       role
	collective trace.Collective // if it should turn out to name one
	flags      capture.SpanFlags
}

func (s *Symbols) hostName(n Name) *hostName {
	if s.names[n].host == nil {
		text := s.text(n)
		h := &hostName{role: roleOf(text), collective: CollectiveOf(text)}
		switch {
		case h.role == loading:
			h.flags = capture.Loads
		case strings.HasPrefix(text, "gloo:"), strings.HasPrefix(text, "mpi:"), strings.HasPrefix(text, "MPI_"):
			h.flags = capture.HostCollective
		case namesCollecting(text):
			h.flags = capture.Collects
		}
		s.names[n].host = h
	}
	return s.names[n].host
}

func namesCollecting(text string) bool {
	switch letters(text) {
	case "gc", "pythongc", "gccollect", "garbagecollection", "builtinfunctioncollect":
		return true
	}
	return false
}

type frameName struct {
	module Signature // the module's own name, or none
	users  bool
	flags  capture.SpanFlags
}

func (s *Symbols) frameName(n Name) *frameName {
	if s.names[n].frame == nil {
		text := s.text(n)
		f := &frameName{module: none, users: capture.UsersFrame(text)}
		if module, ok := strings.CutPrefix(text, "nn.Module: "); ok {
			f.module = Signature(len(s.signatures))
			s.signatures = append(s.signatures, signature{name: s.Name(module)})
		} else if namesCollecting(text) {
			f.flags = capture.Collects
		}
		s.names[n].frame = f
	}
	return s.names[n].frame
}

// FrameText returns a Python frame's name without the object's address that those
// of built-in methods end in, which would make no end of names.
func FrameText(name string) string {
	if method, _, ok := strings.Cut(name, " at 0x"); ok && strings.HasPrefix(name, "<built-in ") {
		return method + ">"
	}
	return name
}

// A callName is a runtime's or a driver's: CUDA's, HIP's, Level Zero's or AscendCL's.
type callName struct {
	launches, graph            bool
	beginsCapture, endsCapture bool
	flags                      capture.SpanFlags
}

func (s *Symbols) callName(n Name) *callName {
	if s.names[n].call == nil {
		text := s.text(n)
		has := func(words ...string) bool {
			return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(text, w) })
		}
		c := &callName{
			launches: has("Launch") && !has("HostFunc", "Attribute", "Config"), graph: has("GraphLaunch"),
			beginsCapture: has("BeginCapture"), endsCapture: has("EndCapture"),
		}
		switch {
		case strings.HasPrefix(text, "MPI_"):
			c.flags = capture.HostCollective
		case has("Synchronize", "urEventWait", "urQueueFinish"), has("Memcpy") && !has("Async", "Node"):
			c.flags = capture.Synchronizes
		case has("Malloc", "Free", "MemAlloc", "HostAlloc", "MemCreate", "MemMap", "MemUnmap", "MemRelease", "MemSetAccess", "HostRegister"):
			c.flags = capture.Allocates
		}
		s.names[n].call = c
	}
	return s.names[n].call
}

// isEmpty reports whether an operator only makes room for another's result.
func isEmpty(op string) bool { return strings.HasPrefix(op, "aten::empty") }

// role is what the name of a host range says about it.
type role uint8

const (
	plain role = iota

	// Operators.
	aten
	evaluate           // the autograd engine running one backward node
	checkpointBackward // the node that runs a checkpointed forward pass again
	compiledForward
	commRecord
	symmetricMemory

	// Annotations, which old versions file as operators.
	stepMark
	optimizerStep
	zeroGrad
	loading
	ncclCall
	label
)

func (r role) annotation() bool { return r >= stepMark }

const stepPrefix = "ProfilerStep#"

func roleOf(name string) role {
	begins := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
	}
	switch {
	case begins("aten::"):
		return aten
	case begins("autograd::engine::evaluate_function"):
		return evaluate
	case strings.HasSuffix(name, "CheckpointFunctionBackward"):
		return checkpointBackward
	case name == "CompiledFunction":
		return compiledForward
	case name == "record_param_comms":
		return commRecord
	case begins("symm_mem::") && !strings.Contains(name, "matmul"):
		return symmetricMemory
	case begins(stepPrefix):
		if _, ok := stepNumber(name); ok {
			return stepMark
		}
		return label
	case begins("Optimizer.step#"):
		return optimizerStep
	case begins("Optimizer.zero_grad#"):
		return zeroGrad
	case begins("enumerate(DataLoader)#", "enumerate(DataPipe)#") || namesLoading(name):
		return loading
	case begins("nccl:", "rccl:") && !begins("nccl::", "rccl::"):
		return ncclCall
	case begins("gloo:", "## ", "DistributedDataParallel.", "FullyShardedDataParallel.", "FSDP::"):
		return label
	}
	return plain
}

func stepNumber(name string) (int, bool) {
	n, err := strconv.ParseUint(strings.TrimPrefix(name, stepPrefix), 10, 31)
	return int(n), err == nil
}

// letters returns s in lower case with everything else left out, which makes
// "all_reduce", "allreduce" and "AllReduce" one word.
func letters(s string) string {
	return strings.Map(func(r rune) rune {
		if r |= 0x20; r < 'a' || r > 'z' {
			return -1
		}
		return r
	}, s)
}

// namesLoading reports whether a user's label is one of the usual ones for fetching a batch.
func namesLoading(name string) bool {
	switch letters(name) {
	case "dataload", "dataloader", "dataloading", "loaddata", "getbatch", "nextbatch", "loadbatch", "fetchbatch", "batchgenerator":
		return true
	}
	return false
}

// CollectiveOf reads names such as "_allgather_base" and "nccl:all_reduce".
func CollectiveOf(name string) trace.Collective {
	word := letters(name)
	for _, c := range []struct {
		word string
		is   trace.Collective
	}{ // those that contain another come first
		{"barrier", trace.Barrier}, {"reducescatter", trace.ReduceScatter}, {"allreduce", trace.AllReduce},
		{"allgather", trace.AllGather}, {"alltoall", trace.AllToAll}, {"broadcast", trace.Broadcast},
		{"reduce", trace.Reduce}, {"gather", trace.Gather}, {"scatter", trace.Scatter},
		{"sendrecv", trace.SendRecv}, {"send", trace.Send}, {"recv", trace.Recv},
	} {
		if strings.Contains(word, c.word) {
			return c.is
		}
	}
	return trace.UnknownCollective
}

// KernelKind tells the copies and fills that some ROCm versions record as
// kernels from real ones, so that a job's figures do not depend on the version.
func KernelKind(name string) trace.Kind {
	switch {
	case strings.HasPrefix(name, "__amd_rocclr_copy"):
		return trace.Copy
	case strings.HasPrefix(name, "__amd_rocclr_fill"):
		return trace.Memset
	}
	return trace.Compute
}
