//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
)

// A madeUp trace is one rank's three steps of matmuls and all-reduces.
type madeUp struct{ world, shapes, groups int }

// variety shows that a report's time follows the events, and not how many differ or how large the world is said to be.
func (b *bench) variety() error {
	small := madeUp{world: 8, shapes: 30, groups: 1}
	for _, c := range []struct {
		what        string
		trace, base madeUp
		against     string // the command that is run on base
		target      float64
	}{
		{"30,000 shapes: report over analyze", madeUp{8, 30_000, 1}, madeUp{8, 30_000, 1}, "analyze", 3},
		{"2,000 groups: report over analyze", madeUp{8, 30, 2000}, madeUp{8, 30, 2000}, "analyze", 3},
		{"report on a world of 131,072 over 8", madeUp{131_072, 30, 1}, small, "report", 2},
	} {
		run := func(name string, m madeUp) func() (cost, error) {
			path := filepath.Join(b.dir, fmt.Sprintf("made-up-%d-%d-%d.json", m.world, m.shapes, m.groups))
			if err := m.write(path); err != nil {
				return func() (cost, error) { return cost{}, err }
			}
			if name == "report" {
				return command(b.program, name, path, "-o", filepath.Join(b.dir, "made-up-report"))
			}
			return command(b.program, name, path)
		}
		base, ours, err := compare(9, run(c.against, c.base), run("report", c.trace))
		if err != nil {
			return err
		}
		fmt.Printf("  %v, against %v\n", ours, base)
		b.atMost(c.what, ours.over(base), c.target, "times")
	}
	return nil
}

// rounds is how often each group is used in a step, so that 2,000 groups have as many kernels as 30,000 shapes.
func (m madeUp) rounds() int { return min(m.groups, 5) }

func (m madeUp) write(path string) error {
	var w bytes.Buffer
	fmt.Fprintf(&w, `{"schemaVersion":1,"rankbook_synthetic":true,"deviceProperties":[{"id":0,"name":"NVIDIA H100 80GB HBM3"}],`+
		`"distributedInfo":{"backend":"nccl","rank":0,"world_size":%d},"traceEvents":[`, m.world)
	event := func(category, name string, pid, at, length int, args string) {
		fmt.Fprintf(&w, `{"ph":"X","cat":%q,"name":%q,"pid":%d,"tid":7,"ts":%d,"dur":%d,"args":{%s}},`+"\n", category, name, pid, at, length, args)
	}
	const host, device, steps, slot = 100, 0, 3, 500 // a slot is the microseconds for one kernel
	now := 0
	launch := func(operator, args, kernel, detail string) {
		now += slot
		id := fmt.Sprintf(`"External id":%d,"correlation":%[1]d`, now)
		event("cpu_op", operator, host, now, 20, id+args)
		event("cuda_runtime", "cudaLaunchKernel", host, now+5, 5, id)
		event("kernel", kernel, device, now+15, slot-10, id+`,"device":0,"stream":7`+detail)
	}
	for step := range steps {
		began := now + slot - 1
		for i := step; i < m.shapes; i += steps {
			launch("aten::mm", fmt.Sprintf(`,"Input type":["c10::BFloat16","c10::BFloat16"],"Input Dims":[[%d,1024],[1024,4096]]`, 1024+i), "sm90_xmma_gemm_bf16bf16_bf16f32", "")
		}
		for i := range m.groups * m.rounds() {
			group := i % m.groups
			args := fmt.Sprintf(`,"Collective name":"allreduce","dtype":"BFloat16","In msg nelems":1048576,"Out msg nelems":1048576,"Process Group Name":"%d"`, group)
			if group == 0 {
				args += fmt.Sprintf(`,"Group size":%d,"Process Group Description":"default_pg"`, m.world)
			} else {
				args += fmt.Sprintf(`,"Group size":2,"Process Group Ranks":"[0, %d]"`, 1+group%(m.world-1))
			}
			launch("record_param_comms", args, "ncclDevKernel_AllReduce_Sum_bf16_RING_LL", args)
		}
		event("user_annotation", fmt.Sprint("ProfilerStep#", step+2), host, began, now+slot-2-began, "")
	}
	w.Truncate(w.Len() - len(",\n"))
	w.WriteString("]}\n")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, w.Bytes(), 0o644)
}
