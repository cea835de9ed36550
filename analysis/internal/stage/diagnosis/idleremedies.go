package diagnosis

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/idle"
)

// hasFusedForm matches the steps of PyTorch's own optimizers that take fused=True.
var hasFusedForm = regexp.MustCompile(`^Optimizer\.step#(Adam|AdamW|SGD|Adagrad)\.step$`)

// idleRemedy says what to do about one cause of idling. top is the span that holds most of it, and may be zero.
func (j *job) idleRemedy(cause idle.Cause, top diagnose.Cause) string {
	f, howTo := j.uses, j.ranks[0].Format.HowTo
	spans := append(slices.Clone(top.Within), top.Name)
	inOptimizer := slices.ContainsFunc(spans, func(name string) bool { return strings.HasPrefix(name, "Optimizer.step") })
	switch cause {
	case idle.Input:
		remedy := "Use more loader workers (num_workers, prefetch_factor), prepare data ahead of time, and check the storage that it is read from."
		if f.pageable {
			remedy += " Batches are copied from pageable memory: set pin_memory=True."
		}
		return remedy
	case idle.BetweenSteps:
		return "See what the program does between two steps, such as fetching data, logging or saving, and do it in the background." + withHowTo(" To have it named, put a labelled range around each part", howTo.Stacks)
	case idle.Allocator:
		if strings.Contains(top.Name, "Host") {
			return "Pinned host memory is allocated or freed in the step: allocate those buffers once, and use them again."
		}
		if !f.torch {
			return "Device memory is allocated or freed in the step: allocate those buffers once, or take them from a pool."
		}
		return "The allocator is asking the driver for memory, or giving it back, as it does when memory is nearly full or fragmented: set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, keep shapes the same from step to step, lower the peak, and do not call empty_cache()."
	case idle.StartUp:
		return "Warm up before recording: run a few steps first, and record the later ones. If it happens in later steps too, new shapes are being compiled or tuned."
	case idle.Collection:
		if f.megatron {
			return "Collect garbage on all ranks at once: set --manual-gc and --manual-gc-interval."
		}
		return "Call gc.freeze() after set-up, or gc.disable() with gc.collect() on all ranks in the same step."
	case idle.Sync:
		return "Remove the calls that make the host wait for the device, or make them less often: keep values on the device, and copy asynchronously from pinned memory" + settingsIf(f.torch, "non_blocking=True") + "."
	case idle.HostCollective:
		if !f.torch || strings.HasPrefix(top.Name, "MPI_") {
			return "Exchange this data from device to device, with the vendor's collective library or an MPI that takes device memory, and remove barriers that only serve timers."
		}
		return "Create these process groups with the nccl backend, which moves tensors from device to device, and remove barriers that only serve timers."
	case idle.Missing:
		return "Check that no other process uses the device. If none does, the profiler lost the work, as some versions do inside graphs: record again with a newer one, or without graphs."
	case idle.BetweenKernels:
		return "The kernels are queued in time, but so short that the gaps between them count: fuse them, or use a larger batch."
	case idle.Unexplained:
		all := ""
		if len(j.ranks) < j.Layout.World {
			all = " on all ranks"
		}
		if !j.Waits.Judges[0].Launches {
			return "Record the host's launches too" + all + withHowTo("", howTo.HostSpans) + "."
		}
		return "Check for other processes on the device, and for work that this profiler does not see. Record a system-wide trace" + all + " if you can."
	case idle.Launching, idle.HostCode:
		switch {
		case inOptimizer && (f.fusedOptimizer || !slices.ContainsFunc(spans, hasFusedForm.MatchString)):
			return "The optimizer's step is limited by the host: run less Python and fewer, larger operators in it, or capture it in a graph."
		case inOptimizer:
			return "The optimizer launches its kernels parameter by parameter: use its fused form (fused=True)."
		case strings.HasSuffix(top.Name, "Synchronize"), slices.ContainsFunc(spans, func(name string) bool { return strings.HasSuffix(name, "block_until_ready") }):
			return j.idleRemedy(idle.Sync, top)
		case cause == idle.Launching:
			return f.launchRemedy()
		}
	default:
	}
	const shorten = ", and shorten it or, if the next kernels do not need it, move it to a background thread or out of the step."
	remedy := "Find what the host does in these gaps" + shorten
	if name := strings.ToLower(top.Name); top.Kind == capture.ModuleSpan.String() || strings.Contains(name, "backward") || strings.Contains(name, "forward") {
		remedy = "Find what the host does between its launches in " + quoted(top.Name) + ", such as hooks or waiting for other threads, and shorten that."
	} else if top.Name != "" && top.Name != idle.NoSpan {
		remedy = "Find what the host does in " + quoted(top.Name) + shorten
	}
	if !j.Steps.Overhead.WithStack && howTo.Stacks != "" {
		remedy += " To see the line of Python, " + howTo.Stacks + "."
	}
	return remedy
}

// withHowTo ends a sentence with a reader's advice on how to record more, if it has any.
func withHowTo(sentence, howTo string) string {
	switch {
	case howTo == "" && sentence == "":
		return ""
	case sentence == "":
		return ": " + howTo
	case howTo == "":
		return sentence + "."
	}
	return sentence + ", or " + howTo + "."
}
