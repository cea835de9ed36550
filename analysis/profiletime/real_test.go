package profiletime_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
)

// open reads a reference capture, and checks the sums that hold for every job.
func open(t *testing.T, name string) *analysis.Job {
	t.Helper()
	job, err := load.Open(t.Context(), testenv.Shared(t, "traces/"+name))
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range job.ProfileTime().Ranks {
		var blocking time.Duration
		for _, c := range r.Capture.Costs {
			blocking += c.Blocking
			if c.Overlap.Value+c.ExposedWait.Value+c.ExposedTransfer != c.Total || min(c.ExposedWait.Value, c.ExposedTransfer) < 0 || c.ExposedWait.Value > c.Wait.Value {
				t.Errorf("rank %d: the parts of %+v do not add up", r.ID, c)
			}
		}
		if want := job.Times().Row(i).Duration("communication"); blocking != want {
			t.Errorf("rank %d: the dimensions block for %v, but exposed communication is %v", r.ID, blocking, want)
		}
	}
	return job
}

func TestRealLayouts(t *testing.T) {
	for name, want := range map[string]string{
		"ascend/pp2dp2-4rank":      "dp 2 x pp 2 metadata, 2 microbatches",
		"table/stage-imbalance":    "dp 2 x pp 4 inferred, 4 microbatches",
		"kineto/dlrm-8rank":        "dp 8 assumed, 0 microbatches",
		"kineto/sampled-2of128":    "dp 128 assumed, 0 microbatches",
		"ascend/2rank-text-level1": "dp 8 assumed, 0 microbatches",
		"awkward/p2p-no-group":     "dp 2 assumed, 0 microbatches",
	} {
		job := open(t, name)
		if got := fmt.Sprintf("%s %s, %d microbatches", job.Layout().Sizes, job.Layout().Source, job.ProfileTime().Pipeline.Microbatches.Value); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestAscendDimensions(t *testing.T) {
	job := open(t, "ascend/pp2dp2-4rank")
	file, err := os.Open(testenv.Shared(t, "expected/ascend-groups.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	want := map[string][2]float64{}
	for _, row := range rows[1:] {
		operations, _ := strconv.ParseFloat(row[4], 64)
		micros, _ := strconv.ParseFloat(row[5], 64)
		key := row[1] + " " + strings.ToLower(row[3])
		want[key] = [2]float64{want[key][0] + operations, want[key][1] + 1000*micros}
	}
	got := job.CommunicationBy("rank")
	if got.Len() != len(want) {
		t.Errorf("%d rows, want %d", got.Len(), len(want))
	}
	for row := range got.Rows() {
		key := row.Text("rank") + " " + row.Text("dimension")
		if w := want[key]; row.Float("operations") != w[0] || math.Abs(row.Float("total")-w[1]) > 1 {
			t.Errorf("rank %s: %v operations in %v ns, want %v", key, row.Float("operations"), row.Float("total"), w)
		}
	}
	// From the two ranks' kernel lists: (158553.28 - 804.12) + (154888.38 - 434.86), and the first receive of the last stage.
	check(t, figuresOf(job, 0), map[string]float64{"pp_other_wait": 312202.68, "pp_start_bubble": 0, "pp_each_transfer": 436.14})
	check(t, figuresOf(job, 2), map[string]float64{"pp_start_bubble": 71424.68})
	if len(job.Warnings()) > 0 {
		t.Errorf("warnings: %q", job.Warnings())
	}
}

// This capture lacks a random half of its events, though both ranks have five
// collectives in each step. Only those that end together are the same operation.
func TestThinnedCaptureIsMatchedByTime(t *testing.T) {
	job := open(t, "kineto/sampled-2of128")
	check(t, costOf(job, 0, "dp"), map[string]float64{"wait": (62783 - 57924) + (11727 - 8370) + (36158 - 13838) + (63644 - 62163)})
	check(t, costOf(job, 1, "dp"), map[string]float64{"wait": 42744 - 42496})
	if c, _ := job.ProfileTime().PerStep.Cost(trace.DP); !c.WaitIsLowerBound || !strings.Contains(strings.Join(job.Warnings(), ""), "only some of ranks 0, 1") {
		t.Errorf("cost %+v, warnings %q", c, job.Warnings())
	}
}

func TestJSON(t *testing.T) {
	type cost struct {
		Total, Overlap int64
		Wait           *int64
	}
	var doc struct {
		Layout map[string]any
		Ranks  []struct {
			DP, PP, CP, TP *int
			Comm           map[string]cost `json:"comm_ns"`
		}
	}
	read := func(name string) {
		data, err := json.Marshal(open(t, name))
		if doc.Ranks = nil; err != nil || json.Unmarshal(data, &doc) != nil {
			t.Fatalf("%v: %s", err, data)
		}
	}
	read("awkward/late-rank")
	if got := fmt.Sprint(doc.Layout); got != "map[cp:1 dp:2 ep:1 etp:1 order:tp-cp-ep-dp-pp pp:1 source:assumed tp:1 world:2]" {
		t.Errorf("layout is %s", got)
	}
	for i, wait := range []int64{150_000, 0} {
		r := doc.Ranks[i]
		if c := r.Comm["dp"]; len(r.Comm) != 1 || c.Total != 250_000+wait || *c.Wait != wait || c.Overlap != 30_000 || *r.DP != i || *r.PP+*r.CP+*r.TP != 0 {
			t.Errorf("rank %d is %+v", i, r)
		}
	}
	read("kineto/ddp-rank0of2")
	if c := doc.Ranks[0].Comm["dp"]; c.Total == 0 || c.Wait != nil {
		t.Errorf("a rank by itself has %+v, want a null wait", c)
	}
}
