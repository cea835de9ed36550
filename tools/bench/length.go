//go:build unix

package main

import (
	"fmt"
	"os"
)

// reportFromDigests returns a run of program's report on its own digests of a synthetic job.
func (b *bench) reportFromDigests(program, name, flags string) (func() (cost, error), error) {
	traces, err := b.synthesise(name, asKineto+flags)
	if err != nil {
		return nil, err
	}
	digests := traces + "-digests"
	if program != b.program {
		digests += "-of-release"
	}
	if err := os.RemoveAll(digests); err != nil {
		return nil, err
	}
	_, err = measure(program, "digest", traces, "-o", digests)
	return command(program, "report", digests, "-o", traces+"-report"), err
}

func printReport(what string, c cost) {
	fmt.Printf("  %s: %v, of which %.0f MiB anonymous\n", what, c, c.anonymous/mib)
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
	atFour, atForty, err := compare(3, short, long)
	if err != nil {
		return err
	}
	printReport("4 steps", atFour)
	printReport("40 steps", atForty)
	b.atMost("anonymous peak, 40 steps over 4", atForty.anonymous/atFour.anonymous, 2, "times")
	if b.release == "" {
		fmt.Println("  give -release (RELEASE to make) to compare the CPU time with an earlier build's")
		return nil
	}
	release, err := b.reportFromDigests(b.release, "40-steps", job+"40")
	if err != nil {
		return err
	}
	before, now, err := compare(9, release, long)
	if err == nil {
		printReport("the release at 40 steps", before)
		printReport("this build at 40 steps", now)
		b.atMost("CPU time at 40 steps, over the release's", now.cpu.Seconds()/before.cpu.Seconds(), 0.6, "times")
	}
	return err
}

// long is 1,024 ranks of some 100,000 device events.
func (b *bench) long() error {
	report, err := b.reportFromDigests(b.program, "1024-long-ranks", "--tp 8 --dp 16 --pp 8 --layers 32 --microbatches 32 --steps 20 --slow-rank 7:1.3")
	if err != nil {
		return err
	}
	c, err := report()
	if err == nil {
		printReport("1,024 ranks", c)
		b.atMost("peak", c.peak/mib, 4096, "MiB")
	}
	return err
}
