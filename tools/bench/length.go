//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// reportFromDigests measures program's report from its own digests of a synthetic job.
func (b *bench) reportFromDigests(program, name, flags string) (cost, error) {
	traces, err := b.synthesise(name, asKineto+flags)
	if err != nil {
		return cost{}, err
	}
	digests := traces + "-digests"
	if err := os.RemoveAll(digests); err != nil {
		return cost{}, err
	}
	if _, err := measure(program, "digest", traces, "-o", digests); err != nil {
		return cost{}, err
	}
	c, err := measure(program, "report", digests, "-o", traces+"-report")
	if err == nil {
		fmt.Printf("  %s on %s: %v, of which %.0f MiB anonymous\n", filepath.Base(program), name, c, c.anonymous/mib)
	}
	return c, err
}

// steps shows how memory follows the length of a capture.
func (b *bench) steps() error {
	const job = "--tp 2 --dp 8 --pp 4 --layers 32 --steps "
	short, err := b.reportFromDigests(b.program, "4-steps", job+"4")
	if err != nil {
		return err
	}
	long, err := b.reportFromDigests(b.program, "40-steps", job+"40")
	if err != nil {
		return err
	}
	b.atMost("anonymous peak, 40 steps over 4", long.anonymous/short.anonymous, 2, "times")
	if b.release == "" {
		fmt.Println("  give -release (RELEASE to make) to compare the CPU time with an earlier build's")
		return nil
	}
	before, err := b.reportFromDigests(b.release, "40-steps", job+"40")
	if err == nil {
		b.atMost("CPU time at 40 steps, over the release's", long.cpu.Seconds()/before.cpu.Seconds(), 0.6, "times")
	}
	return err
}

// long is 1,024 ranks of some 100,000 device events.
func (b *bench) long() error {
	c, err := b.reportFromDigests(b.program, "1024-long-ranks", "--tp 8 --dp 16 --pp 8 --layers 32 --microbatches 32 --steps 20 --slow-rank 7:1.3")
	if err == nil {
		b.atMost("anonymous peak", c.anonymous/mib, 4096, "MiB")
	}
	return err
}
