package load

import (
	"fmt"
	"strings"
	"testing"
)

// onDevices writes a trace in which each device runs one kernel, of 10 us more than the last. A process id may have a label.
func onDevices(header string, labels map[int]string, devices ...int) string {
	var events []string
	for _, d := range devices {
		id := 1
		if labels == nil {
			id += d
		}
		events = append(events,
			fmt.Sprintf(`{"ph":"X","cat":"cpu_op","name":"op%d","pid":"%s9","tid":9,"ts":%d,"dur":5}`, d, labels[d], 1000+10*d),
			fmt.Sprintf(`{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":"%s9","tid":9,"ts":%d,"dur":2,"args":{"correlation":%d}}`, labels[d], 1001+10*d, id),
			fmt.Sprintf(`{"ph":"X","cat":"kernel","name":"k","pid":"%s%d","tid":7,"ts":1100,"dur":%d,"args":{"device":%d,"correlation":%d}}`, labels[d], d, 100+10*d, d, id))
	}
	return fmt.Sprintf(`{%s"traceEvents":[%s]}`, header, strings.Join(events, ","))
}

func TestEachDeviceIsARank(t *testing.T) {
	in := func(rank, world int) string {
		return fmt.Sprintf(`"distributedInfo":{"rank":%d,"world_size":%d,"pg_config":[{"pg_name":"0","pg_size":%[2]d}]},`, rank, world)
	}
	replicas := files{
		"1-TP-0-DP-0.trace.json": onDevices(in(0, 2), nil, 0), "1-TP-1-DP-0.trace.json": onDevices(in(1, 2), nil, 1),
		"1-TP-0-DP-1.trace.json": onDevices(in(0, 2), nil, 2), "1-TP-1-DP-1.trace.json": onDevices(in(1, 2), nil, 3),
	}
	for name, c := range map[string]struct {
		files files
		only  []int
		want  string // each rank: its id, its world, its kernel's operator, and its first group
	}{
		"four devices":         {files: files{"a.json": onDevices("", nil, 3, 0, 1, 2)}, want: "0/0 op0, 1/0 op1, 2/0 op2, 3/0 op3"},
		"named as rank 0":      {files: files{"rank0.json": onDevices("", nil, 4, 6)}, want: "0/0 op4, 1/0 op6"},
		"one of them":          {files: files{"a.json": onDevices(in(0, 1), nil, 0, 1, 2, 3)}, only: []int{2}, want: "2/4 op2 [2]"},
		"two to each process":  {files: files{"a.json": onDevices(in(0, 2), nil, 0, 1), "b.json": onDevices(in(1, 2), nil, 2, 3)}, want: "0/4 op0 [0 2], 1/4 op1 [1 3], 2/4 op2 [0 2], 3/4 op3 [1 3]"},
		"merged":               {files: files{"m.json": onDevices(in(0, 2), map[int]string{0: "[TP01] ", 1: "[TP00] "}, 0, 1)}, want: "0/2 op1 [0 1], 1/2 op0 [0 1]"},
		"replicas":             {files: replicas, want: "0/4 op0 [0 1], 1/4 op1 [0 1], 2/4 op2 [2 3], 3/4 op3 [2 3]"},
		"one of the replicas'": {files: replicas, only: []int{3}, want: "3/4 op3 [2 3]"},
		"data-parallel attention": {
			files: files{"1-TP-0-DP-0.json": onDevices(in(0, 2), nil, 0), "1-TP-1-DP-1.json": onDevices(in(1, 2), nil, 1)}, want: "0/2 op0 [0 1], 1/2 op1 [0 1]",
		},
	} {
		traces, digests := c.files.write(t), t.TempDir()
		digested(t, digests, traces, DigestOptions{})
		for _, path := range []string{traces, digests} {
			var got []string
			for _, r := range readCaptures(t, Options{Ranks: c.only}, path) {
				about := fmt.Sprintf("%d/%d %s", r.ID, r.World, r.Op(0).Name)
				if len(r.Groups) > 0 {
					about += fmt.Sprint(" ", r.Groups[0].Members)
				}
				if got = append(got, about); r.HostSide.Launches != 1 || len(r.Warnings) > 0 {
					t.Errorf("%s: rank %d has %d launches and the warnings %q", name, r.ID, r.HostSide.Launches, r.Warnings)
				}
			}
			if got := strings.Join(got, ", "); got != c.want {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
		}
	}
}
