package synth

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// The truth is what everything else is checked against, so each of its figures is checked here by hand.
func TestMeterByHand(t *testing.T) {
	cfg, err := Config{TP: 2, CP: 2, DP: 2, PP: 2, EP: 2}.complete()
	if err != nil {
		t.Fatal(err)
	}
	m := &meter{grid: newGrid(&cfg), whole: newTally(), truth: RankTruth{PP: 1}}
	kernel := func(start, end int64, c class, r role) {
		m.device(&event{instr: &instr{op: &op{class: c, flops: end - start}, role: r}, start: start, end: end})
	}
	comm := func(start, end, shortest int64, kind transferKind, via route) {
		o := &op{class: classComm, transfer: &transfer{kind: kind, route: via}}
		m.device(&event{instr: &instr{op: o}, start: start, end: end, shortest: shortest, channel: &channel{present: 2}})
	}
	kernel(0, 10, classCopy, 0)
	comm(5, 40, 35, allGather, route(groupShard))
	kernel(20, 30, classMemset, 0)
	comm(25, 100, 15, recv, recvPreviousStage)
	comm(100, 120, 12, allGather, route(groupTP))
	comm(120, 150, 30, send, sendRing)
	kernel(120, 160, classAttention, roleRingForward)
	kernel(160, 165, classVector, roleRingMerge)
	comm(170, 190, 18, allToAll, route(groupEP))
	comm(190, 220, 19, allToAll, route(groupEP))
	m.device(&event{
		instr: &instr{op: &op{class: classFused, flops: 50, transfer: &transfer{kind: allGather, route: route(groupTP)}}},
		start: 220, end: 270, shortest: 45, matmul: 33, channel: &channel{present: 2},
	})
	comm(270, 300, 29, reduceScatter, route(groupTP))
	kernel(280, 340, classAttention, roleRingBackward|roleRecomputed)
	comm(330, 360, 26, reduceScatter, route(groupExpertShard))
	comm(340, 350, 10, send, sendPreviousStage)
	comm(360, 400, 3, allReduce, route(groupShard))
	comm(400, 410, 4, allReduce, route(groupModel))
	m.stepEnded(0, 0, 0)
	kernel(500, 600, classMatmul, 0)
	m.stepEnded(1, 0, 0)

	want := Figures{
		// Communication covers 5-150, 170-300 and 330-410; 10 + 30 + 50 + 20 + 10 of it lies under kernels.
		Time:        Split{Total: 500, Computing: 165, Communication: 235, Copy: 5, Free: 95, Overlapped: 120},
		MatrixFlops: 165, RecomputedFlops: 60,
		Comm: map[string]*Dimension{
			"tp":  {Count: 2, Total: 50, Wait: new(time.Duration(9)), Overlap: 20, FixedTotal: 20, FixedWait: 8},
			"mc2": {Count: 1, Total: 50, Wait: new(time.Duration(5)), Overlap: 50, MatmulCompute: 33},
			"cp":  {Count: 1, Total: 30, Wait: new(time.Duration(0)), Overlap: 30, AttentionForward: 40, AttentionBackward: 60, Vector: 5},
			"ep":  {Count: 2, Total: 50, Wait: new(time.Duration(13)), Minimum: 40},
			"dp": {
				Count: 3, Total: 105, Wait: new(time.Duration(41)), Overlap: 20, HiddenShare: 20.0 / 105, OverlapParamGather: 10, OverlapGradReduce: 10,
				ExpertTotal: 30, ExpertReduce: 30, OtherTotal: 75, OtherGather: 35, OtherReduce: 40,
			},
			"pp":    {Count: 2, Total: 85, Wait: new(time.Duration(60)), Overlap: 5, EachTransfer: 10, StartBubble: 70, EndBubble: 37 + 6},
			"other": {Count: 1, Total: 10, Wait: new(time.Duration(6))},
		},
	}
	if diff := cmp.Diff(want, m.truth.Steps[0].Figures); diff != "" {
		t.Errorf("first step (-want +got):\n%s", diff)
	}
	want.Time.Total, want.Time.Computing, want.MatrixFlops = 600, 265, 265
	if diff := cmp.Diff(want, m.whole.Figures); diff != "" {
		t.Errorf("whole capture (-want +got):\n%s", diff)
	}
}
