package eventcsv

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

const sample = `# rankbook synthetic
rank,step,name,kind,start_us,duration_us,collective,group,stream,dimension,bytes,flops,host
2,8,gather,comm,50,5,All-Gather,2 3 0 1,,DP,100,,n1
2,7,forward-recv,comm,0.5,4,recv,0 2,,,,,n1
2,7,backward-compute,compute,10,20,,,9,,64,1e9,n1
0,7,forward-send,comm,1,2,send,0 2,,,,,n0
0,7,bad,compute,5,-2,,,,,,,n0
`

func TestRead(t *testing.T) {
	ranks, err := Read(strings.NewReader(sample), "f")
	if err != nil || len(ranks) != 2 {
		t.Fatalf("%d ranks, %v", len(ranks), err)
	}
	if w := ranks[0].Warnings; len(w) != 1 || !strings.Contains(w[0], "line 7") {
		t.Errorf("warnings are %q", w)
	}
	r := ranks[1]
	recv, gather := capture.NoComm(), capture.NoComm()
	recv.Collective, recv.Group, recv.Peer = trace.Recv, 1, 0
	gather.Collective, gather.Group, gather.In, gather.Out, gather.Dimension, gather.HasDimension = trace.AllGather, 0, 100, 400, trace.DP, true
	got := []any{r.ID, r.Host, r.Synthetic, r.Steps, int(r.Events.Start[0]), *r.Comm(0), *r.Comm(2), r.Groups[0].Members, r.Details.Unpack(), r.Events.Phase[1], r.Events.Stream[1], r.Groups[1].Name}
	want := []any{2, "n1", true, []capture.Step{{Number: 7}, {Number: 8}}, 500, recv, gather, []int{0, 1, 2, 3}, []capture.Detail{{Bytes: 64, Flops: 1e9}}, trace.Backward, int32(9), ranks[0].Groups[0].Name}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRefusals(t *testing.T) {
	const header = "rank,name,kind,start_us,duration_us,collective,group,dimension,step\n"
	for row, want := range map[string]string{
		"":                                  "no events",
		"0,a,work,0,1":                      `line 2: kind "work"`,
		"0,a,comm,0,1,shuffle":              `collective "shuffle"`,
		"0,a,comm,0,1,send,0 1 2":           "two ranks",
		"0,a,comm,0,1,all_reduce,1 2":       "own rank 0",
		"0,a,comm,0,1,all_reduce,02-Jan":    "not a list of ranks",
		"0,a,comm,0,1,all_reduce,0 1,model": `dimension "model"`,
		"0,a,compute,0,90,,,,1\n0,a,compute,2,95,,,,2": "steps 1 and 2 of rank 0",
		"99999999,a,compute,0,1":                       "limits",
	} {
		if _, err := Read(strings.NewReader(header+row+"\n"), "f"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", row, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample)
	f.Add("Rank;Name;Kind;Start_us;Duration_us\n0;a;copy;1,5;2\n")
	f.Fuzz(func(t *testing.T, text string) {
		ranks, _ := Read(strings.NewReader(text), "f")
		for _, r := range ranks {
			if err := r.Check(); err != nil {
				t.Error(err)
			}
		}
	})
}
