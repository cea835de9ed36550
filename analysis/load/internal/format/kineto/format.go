package kineto

import "github.com/rankbook/rankbook/analysis/internal/capture"

// Format describes the PyTorch profiler's traces.
var Format = capture.Format{
	Name: "kineto", Noun: "a PyTorch trace",
	Features: capture.Kernels | capture.Launches | capture.Operators | capture.Shapes | capture.HostSpans | capture.MemoryCounters,
	HowTo: capture.HowTo{
		Operators: "profile CPU activity too, with record_shapes=True",
		Shapes:    "profile with record_shapes=True",
		Graphs:    "include one step without graphs, with record_shapes=True",
		Groups:    "record with a recent PyTorch, which names the groups",
		Steps:     "give the profiler a schedule and call its step() after each iteration",
		HostSpans: "profile CPU activity too",
		Stacks:    "profile with with_stack=True",
		Memory:    "profile with profile_memory=True",
	},
}
