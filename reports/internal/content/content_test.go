package content

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rankbook/rankbook/analysis/load"
)

// idleJob has one step of 1,000 µs that computes for 250 and is otherwise idle.
func idleJob(withStack bool) fstest.MapFS {
	stack := ""
	if withStack {
		stack = `,{"ph":"X","cat":"python_function","name":"train.py(3): step","pid":1,"tid":1,"ts":1000,"dur":1000}`
	}
	return fstest.MapFS{"trace.json": {Data: fmt.Appendf(nil, `{"traceEvents":[
{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":1,"tid":1,"ts":1000,"dur":5,"args":{"correlation":1}},
{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":1,"tid":1,"ts":1875,"dur":5,"args":{"correlation":2}},
{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":7,"ts":1005,"dur":125,"args":{"correlation":1}},
{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":7,"ts":1880,"dur":125,"args":{"correlation":2}}%s]}`, stack)}}
}

func TestTheProfilersOwnCostNeverBecomesMoney(t *testing.T) {
	for _, c := range []struct {
		name      string
		withStack bool
		stepTime  time.Duration
		money     string
		computing float64
	}{
		{"a loss to the host is an upper bound", false, 0, "up to $180", 0.25},
		{"with stacks it gets no price", true, 0, "–", 0.25},
		{"the real step time takes the profiler out", true, 500 * time.Microsecond, "$120", 0.5},
		{"only free time can be taken out", true, 100 * time.Microsecond, "$0", 1},
	} {
		var options load.Options
		options.StepTime = c.stepTime
		job, err := options.OpenFS(t.Context(), idleJob(c.withStack))
		if err != nil {
			t.Fatal(err)
		}
		r := New(job, Settings{Price: 10})
		if money, computing := r.Figures[4].Shown(), r.Figures[0].Number.Value; money != c.money || math.Abs(computing-c.computing) > 1e-9 {
			t.Errorf("%s: %s lost a day and %v computing; want %s and %v", c.name, money, computing, c.money, c.computing)
		}
		if c.money == "–" && strings.Contains(fmt.Sprint(r.Actions), "$") {
			t.Errorf("%s: an action has a price: %v", c.name, r.Actions)
		}
	}
}
