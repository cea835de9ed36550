//go:build unix

package session_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func withJob(b *testing.B) *notebook {
	n := open(b)
	n.expect("job, err := load.Open(ctx, load.DemoPath)\nif err != nil { return err }", "")
	return n
}

// processorTime is that of the kernel and of the compilers that it has run.
func processorTime(b *testing.B) (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		if err := syscall.Getrusage(who, &usage); err != nil {
			b.Fatal(err)
		}
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// BenchmarkWarmCell reports the median time from sending a cell to its end, for
// which the target is 0.5 s, and the processor time, which a busy machine changes less.
func BenchmarkWarmCell(b *testing.B) {
	n := withJob(b)
	for _, c := range []struct{ name, code string }{
		{"arithmetic", "1 + 1"},
		{"table", "job.Bounds()"},
		{"function", "func ranks() int { return len(job.Ranks()) }\nranks()"},
		{"chart", "charts.Bounds(job)"},
		{"sql", "%%sql\nSELECT * FROM times"},
		{"names-load", "load.DemoPath"},
	} {
		b.Run(c.name, func(b *testing.B) {
			var times []time.Duration
			n.expect(c.code, "=…")
			before := processorTime(b)
			for range 7 {
				start := time.Now()
				n.expect(c.code, "=…")
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2].Seconds(), "s/cell")
			b.ReportMetric((processorTime(b)-before).Seconds()/float64(len(times)), "cpu-s/cell")
		})
	}
}

// BenchmarkLoop reports a loop's time in a cell over its time in a program, each
// the best of 1,000 short runs, which other work on the machine disturbs least.
// The target is 1.5.
func BenchmarkLoop(b *testing.B) {
	const setUp = `type event struct{ kind, duration int }
		events := make([]event, 200_000)
		for i := range events { events[i] = event{i % 3, i % 1000} }
		sum, x, byKind := 0, 1.0, map[int]int{}
		_, _, _ = sum, x, byKind
		`
	n := open(b)
	n.expect(setUp, "")
	for _, c := range []struct{ name, loop string }{
		{"sum", "for i := 0; i < 300_000; i++ { sum += i % 7 }"},
		{"float", "for i := range 100_000 { x += math.Sqrt(float64(i)) }"},
		{"events", "for _, e := range events { if e.kind == 1 { sum += e.duration } }"},
		{"map", "for _, e := range events[:20_000] { byKind[e.kind] += e.duration }"},
	} {
		b.Run(c.name, func(b *testing.B) {
			timed := "best := time.Hour\nfor range 500 {\nstart := time.Now()\n" + c.loop +
				"\nbest = min(best, time.Since(start))\n}\nfmt.Println(best.Nanoseconds(), sum, x)\n"
			dir := b.TempDir()
			source := "package main\nimport (\"fmt\"; \"math\"; \"time\")\nvar _ = math.Pi\nfunc main() {\n" + setUp + timed + "}\n"
			if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(source), 0o644); err != nil {
				b.Fatal(err)
			}
			build := exec.Command("go", "build", "-o", "loop", "main.go")
			build.Dir = dir
			if out, err := build.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, out)
			}
			nanoseconds := func(printed string) float64 {
				first, _, _ := strings.Cut(printed, " ")
				ns, err := strconv.ParseFloat(first, 64)
				if err != nil {
					b.Fatal(printed)
				}
				return ns
			}
			var inCell, inProgram []float64
			for range 2 {
				out, err := exec.Command(filepath.Join(dir, "loop")).Output()
				if err != nil {
					b.Fatal(err)
				}
				inProgram = append(inProgram, nanoseconds(string(out)))
				inCell = append(inCell, nanoseconds(n.run(timed).String()))
			}
			b.ReportMetric(slices.Min(inCell), "ns/op")
			b.ReportMetric(slices.Min(inCell)/slices.Min(inProgram), "x-program")
		})
	}
}

// BenchmarkMemory reports how much 200 cells that use a job add to the worker's
// anonymous memory. The target is 500 MiB.
func BenchmarkMemory(b *testing.B) {
	n := withJob(b)
	anonymous := func() float64 {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.WorkerPID()))
		m := regexp.MustCompile(`RssAnon:\s*(\d+) kB`).FindSubmatch(status)
		if m == nil {
			b.Skip("this system does not report anonymous memory")
		}
		kB, _ := strconv.ParseFloat(string(m[1]), 64)
		return kB / 1024
	}
	cells := []string{"job.Bounds().Head(%d)", "x := job.StepTime().Median * %d\nx", "charts.Steps(job, %d %% 16)", "func f() int { return len(job.Ranks()) + %d }\nf()"}
	before := anonymous()
	for i := range 200 {
		n.expect(fmt.Sprintf(cells[i%len(cells)], i), "=…")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(anonymous()-before, "MiB/200-cells")
}
