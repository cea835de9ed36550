package roofline_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// The same product is limited by arithmetic for a batch of tokens, and by memory for one.
func ExampleEstimate() {
	h100, err := device.Lookup("H100")
	if err != nil {
		log.Fatal(err)
	}
	for _, tokens := range []int64{8192, 1} {
		work, _ := roofline.Estimate(&trace.Op{Name: "aten::mm", Inputs: []trace.Arg{
			{Type: trace.BF16, Dims: []int64{tokens, 4096}},
			{Type: trace.BF16, Dims: []int64{4096, 4096}},
		}}, h100)
		times, _ := work.On(h100)
		fmt.Printf("%s, %.0f µs\n", times.Bound(), times.Total()*1e6)
	}
	// Output:
	// mma, 402 µs
	// memory, 22 µs
}

// An estimator for an operator of one's own: here a gated MLP that takes x and its three weights.
func ExampleRegisterEstimator() {
	key := roofline.Key{Operator: "mylib::gated_mlp"} // set Device as well to limit it to one part
	roofline.RegisterEstimator(key, func(op *trace.Op) (roofline.Work, bool) {
		if len(op.Inputs) < 2 || len(op.Inputs[1].Dims) != 2 {
			return roofline.Work{}, false
		}
		x, weight := op.Inputs[0], op.Inputs[1]
		return roofline.Work{
			Family:      roofline.MatMul,
			Type:        x.Type,
			MatrixFlops: 3 * 2 * x.Elements() * float64(weight.Dims[0]),
			Bytes:       2*x.Bytes() + 3*weight.Bytes(),
		}, true
	})
	defer roofline.RegisterEstimator(key, nil)

	// Jobs opened from now on use it, and job.Reanalyze(ctx, job.Options()) applies it to one that is open.
	work, _ := roofline.Estimate(&trace.Op{Name: "mylib::gated_mlp", Inputs: []trace.Arg{
		{Type: trace.BF16, Dims: []int64{1000, 1000}},
		{Type: trace.BF16, Dims: []int64{4000, 1000}},
	}}, nil)
	fmt.Println(work.MatrixFlops, work.Bytes)
	// Output: 2.4e+10 2.8e+07
}

// A classifier that divides computing time by how near each operator is to its roof.
func ExampleRegisterClassifier() {
	roofline.RegisterClassifier("tuned", func(operators []roofline.Operator) []roofline.Part {
		var near, far time.Duration
		for _, o := range operators {
			if o.Efficiency().Value >= 0.6 {
				near += o.Computing
			} else {
				far += o.Computing
			}
		}
		return []roofline.Part{{Name: "near_roof", Time: near}, {Name: "far_or_unknown", Time: far}}
	})

	job, err := load.Open(context.Background(), "testdata/two-kernels.json")
	if err != nil {
		log.Fatal(err)
	}
	parts, err := job.Classify("tuned")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(parts)
	// Output:
	// Bounds by rank, tuned
	// Rank  Near roof  Far or unknown
	//    0     200 µs         80.0 µs
}
