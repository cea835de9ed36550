package ascend

import "github.com/rankbook/rankbook/analysis/internal/capture"

// Format describes the output of Ascend's profiler.
var Format = capture.Format{
	Name: "ascend", Noun: "Ascend output", Family: "Ascend",
	Features: capture.Kernels | capture.KernelOperators | capture.Shapes | capture.Cores | capture.HostSpans | capture.MemoryCounters |
		capture.MarkedCommunication | capture.LinkTraffic,
	HowTo: capture.HowTo{
		Shapes:    "profile with ProfilerLevel.Level1 and record_shapes=True",
		Groups:    "profile at Level1, which records the groups",
		Steps:     "give the profiler a schedule and call its step() after each iteration",
		HostSpans: "profile CPU activity too, and keep trace_view.json or the profiler's database",
		Stacks:    "profile with with_stack=True",
		Memory:    "profile with profile_memory=True",
	},
}
