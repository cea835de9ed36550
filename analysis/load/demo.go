package load

import (
	"context"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/synth"
)

// DemoPath stands for the demo job where a path is asked for, so that one
// string switches a notebook between the demo and traces of one's own.
const DemoPath = ":demo:"

// Demo returns a synthetic job that needs no files. It is generated in memory
// as PyTorch traces and read like any other. Open(ctx, DemoPath) is the same.
func Demo(ctx context.Context) (*analysis.Job, error) { return Options{}.Demo(ctx) }

// Demo returns the synthetic job that the function Demo describes.
func (o Options) Demo(ctx context.Context) (*analysis.Job, error) { return o.Open(ctx, DemoPath) }

func findDemo(ctx context.Context) (*listing, error) {
	planned, err := synth.Plan(ctx, synth.Demo())
	if err != nil {
		return nil, err
	}
	files, err := planned.FS(ctx)
	if err != nil {
		return nil, err
	}
	return findFS(ctx, files, "demo")
}
