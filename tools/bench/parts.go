//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/internal/text"
)

// againstGzip times the analysis of one trace beside merely unpacking it.
func (b *bench) againstGzip(trace string, rounds int, target float64) (cost, error) {
	size, err := unpackedSize(trace)
	if err != nil {
		return cost{}, err
	}
	gzip, ours, err := compare(rounds, command("gzip", "-dc", trace), command(b.program, "analyze", trace))
	if err != nil {
		return cost{}, err
	}
	fmt.Printf("  %s of JSON: gzip -dc %s; analyze %v, %s\n", text.Metric(size, "B"), text.Duration(gzip.wall), ours, text.Metric(size/ours.wall.Seconds(), "B/s"))
	b.atMost("analyze over gzip -dc", ours.over(gzip), target, "times")
	return ours, nil
}

func (b *bench) speed() error {
	_, err := b.againstGzip(b.trace, 31, 1)
	return err
}

// plan times a search for a 70B model on up to 4,096 devices of three types.
func (b *bench) plan() error {
	demo, search, err := compare(5, command(b.program, "analyze", "--demo"), command(b.program, "plan", "--model", "testdata/models/llama-70b.json",
		"--sequence", "8192", "--global-batch", "3840", "--device", "H100,B200,MI300X", "--max-devices", "4096"))
	if err != nil {
		return err
	}
	fmt.Printf("  analyze --demo %v; plan %v\n", demo, search)
	b.atMost("plan over analyze --demo", search.over(demo), 10, "times")
	return nil
}

// memory takes the trace, and one from each folder beside its own.
func (b *bench) memory() error {
	folders, _ := filepath.Glob(filepath.Join(filepath.Dir(b.trace), "..", "*"))
	for _, folder := range folders {
		traces, _ := filepath.Glob(filepath.Join(folder, "*.json.gz"))
		if len(traces) == 0 || filepath.Dir(folder) == filepath.Clean(b.dir) && traces[0] != b.trace {
			continue
		}
		size, err := unpackedSize(traces[0])
		if err != nil {
			return err
		}
		c, err := measure(b.program, "analyze", traces[0])
		if err != nil && traces[0] == filepath.Clean(b.trace) {
			return err
		}
		if err == nil { // some have no device events
			b.atMost(fmt.Sprintf("peak for %s (%s)", filepath.Base(folder), text.Bytes(size)), c.peak/mib, 40+size/2/mib, "MiB")
		}
	}
	return nil
}

func (b *bench) large() error {
	trace, err := b.oneRank("large", 320)
	if err != nil {
		return err
	}
	ours, err := b.againstGzip(trace, 1, 1.5)
	if err == nil {
		b.atMost("peak", ours.peak/mib, 1024, "MiB")
	}
	return err
}

// Each stage has four layers, so a rank has some 20,000 device events in both jobs.
const manySteps = " --microbatches 32 --steps 4 --slow-rank 7:1.3"

// The formats of the jobs whose inputs several parts share.
const asKineto, asAscend = "--gzip ", "--format ascend "

var jobs = []struct{ name, flags string }{
	{"102-ranks", "--tp 2 --dp 17 --pp 3 --layers 12" + manySteps},
	{"1024-ranks", "--tp 8 --dp 16 --pp 8 --layers 32" + manySteps},
}

// stages has no target. It gives the costs from which those of a cluster's run are estimated.
func (b *bench) stages() error {
	traces, err := b.synthesise(jobs[0].name, asKineto+jobs[0].flags)
	if err != nil {
		return err
	}
	digests := traces + "-digests"
	if err := os.RemoveAll(digests); err != nil {
		return err
	}
	for _, stage := range []struct {
		what string
		args []string
	}{
		{"finding the traces", []string{"digest", traces, "-o", digests, "--shard", "999/1000"}},
		{"digesting them", []string{"digest", traces, "-o", digests}},
		{"the report from the digests", []string{"report", digests, "-o", traces + "-report"}},
	} {
		c, err := measure(append([]string{b.program}, stage.args...)...)
		if err != nil {
			return err
		}
		fmt.Printf("  %s, %s: %v\n", jobs[0].name, stage.what, c)
	}
	return nil
}

func (b *bench) ranks() error { return b.scale("", asKineto) }

// ascend is ranks on Ascend's text output, which is never packed and so takes 11 GB.
func (b *bench) ascend() error { return b.scale("ascend-", asAscend) }

// scale reports on both jobs, written as the flags of synth in format say.
func (b *bench) scale(prefix, format string) error {
	var dirs []string
	for _, job := range jobs {
		dir, err := b.synthesise(prefix+job.name, format+job.flags)
		if err != nil {
			return err
		}
		dirs = append(dirs, dir)
	}
	// A machine's speed drifts within the minutes that the large job takes, so
	// one short run is no yardstick for it. The small job's time is a mean from both sides.
	order := []int{0, 0, 1, 0, 0}
	var small, large cost
	for _, i := range order {
		c, err := measure(b.program, "report", dirs[i], "-o", dirs[i]+"-report")
		if err != nil {
			return err
		}
		fmt.Printf("  report on %s: %v\n", jobs[i].name, c)
		if i == 0 {
			small.wall += c.wall / time.Duration(len(order)-1)
		} else {
			large = c
		}
	}
	b.atMost("1,024 ranks over 102", large.over(small), 12, "times")
	b.atMost("peak for 1,024 ranks", large.peak/mib, 3072, "MiB")
	return nil
}

func (b *bench) digest() error {
	dir := filepath.Join(b.dir, "digest")
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	made, err := load.Digest(context.Background(), dir, []string{b.trace}, load.DigestOptions{})
	if err != nil {
		return err
	}
	open := func(path string) func() (cost, error) {
		return func() (cost, error) {
			runtime.GC() // so that neither pays for the other's garbage
			start := time.Now()
			_, err := load.Open(context.Background(), path)
			return cost{wall: time.Since(start)}, err
		}
	}
	trace, digest, err := compare(31, open(b.trace), open(dir))
	if err != nil {
		return err
	}
	fmt.Printf("  load.Open, analyses included: trace %s; digest of %s %s\n", text.Duration(trace.wall), text.Bytes(float64(made.Bytes)), text.Duration(digest.wall))
	b.judge("trace over digest", trace.over(digest), "at least", 5, "times", trace.over(digest) >= 5)
	if trace, digest, err = compare(15, command(b.program, "analyze", b.trace), command(b.program, "analyze", dir)); err == nil {
		fmt.Printf("  the whole command, start-up included: trace %s; digest %s; %.2f times\n", text.Duration(trace.wall), text.Duration(digest.wall), trace.over(digest))
	}
	return err
}
