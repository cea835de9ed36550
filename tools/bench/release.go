//go:build unix

package main

import (
	"errors"
	"fmt"
	"path/filepath"
)

var errNoRelease = errors.New("this part compares with an earlier binary; give RELEASE=path")

// againstRelease runs the work of speed, large, ranks and ascend with both binaries in turn.
func (b *bench) againstRelease() error {
	if b.release == "" {
		return errNoRelease
	}
	large, err := b.oneRank("large", 320)
	if err != nil {
		return err
	}
	type work struct {
		name   string
		rounds int
		args   []string
	}
	all := []work{{"speed", 31, []string{"analyze", b.trace}}, {"large", 3, []string{"analyze", large}}}
	for _, job := range []struct {
		name, flags string
		rounds      int
	}{
		{jobs[0].name, asKineto + jobs[0].flags, 3},
		{"ascend-" + jobs[0].name, asAscend + jobs[0].flags, 3},
		{jobs[1].name, asKineto + jobs[1].flags, 1},
	} {
		dir, err := b.synthesise(job.name, job.flags)
		if err != nil {
			return err
		}
		all = append(all, work{job.name, job.rounds, []string{"report", dir, "-o", filepath.Join(b.dir, "release-report")}})
	}
	for _, w := range all {
		now, before, err := compare(w.rounds, command(append([]string{b.program}, w.args...)...), command(append([]string{b.release}, w.args...)...))
		if err != nil {
			return err
		}
		fmt.Printf("  %s: %v; the release %v\n", w.name, now, before)
		b.atMost(w.name+", time over the release's", now.over(before), 1.15, "times")
		b.atMost(w.name+", peak over the release's", now.peak/before.peak, 1.15, "times")
	}
	return nil
}
