//go:build unix

package query_test

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/query"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testjob"
)

// cost returns the time that work takes on the clock and on the processors, which a busy machine changes less.
func cost(b *testing.B, work func()) (wall, processor time.Duration) {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	start, before := time.Now(), used()
	work()
	return time.Since(start), used() - before
}

// BenchmarkMillionEvents reports each query's time over that of reading the job
// from a gzipped trace. The target is 1 for the first grouping, and 0.25 for a later one.
func BenchmarkMillionEvents(b *testing.B) {
	dir := b.TempDir()
	if err := testjob.Plan(b, synth.Config{DP: 2, Ranks: []int{0}, Layers: 64, Microbatches: 32, Steps: 18, Noise: 0.02, Gzip: true}).Write(b.Context(), dir); err != nil {
		b.Fatal(err)
	}
	var job *analysis.Job
	readWall, readProcessor := cost(b, func() {
		var err error
		if job, err = load.Open(b.Context(), dir); err != nil {
			b.Fatal(err)
		}
	})
	events := job.Inputs().Sum("events").Int()
	b.Logf("reading %d events takes %v, and %v of processor time", events, readWall, readProcessor)
	for _, c := range []struct{ name, sql string }{
		{"first", "SELECT name, count(*), sum(duration_ns) FROM events GROUP BY name"},
		{"second", "SELECT step, operator, sum(duration_ns) FROM events GROUP BY step, operator"},
		{"percentile", "SELECT name, percentile(duration_ns, 99) FROM events GROUP BY name"},
		{"longest", "SELECT name, duration_ns FROM events ORDER BY duration_ns DESC LIMIT 10"},
		{"join", "SELECT o.family, sum(e.duration_ns) FROM events e JOIN operators o USING (operator, shapes) GROUP BY 1"},
	} {
		b.Run(c.name, func(b *testing.B) {
			wall, processor := cost(b, func() { run(b, query.Database{Job: job}, c.sql) })
			b.ReportMetric(float64(wall), "ns/op")
			b.ReportMetric(float64(events), "events")
			b.ReportMetric(float64(wall)/float64(readWall), "x-reading")
			b.ReportMetric(float64(processor)/float64(readProcessor), "x-reading-cpu")
		})
	}
}
