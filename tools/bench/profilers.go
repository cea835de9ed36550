//go:build unix

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/rankbook/rankbook/internal/testprofile"
	"github.com/rankbook/rankbook/internal/text"
)

// profilers sets each other profiler's files beside a gzipped PyTorch trace of as many device events, some 1.5 million.
func (b *bench) profilers() error {
	trace, err := b.oneRank("million", 310)
	if err != nil {
		return err
	}
	events, err := b.deviceEvents(trace)
	if err != nil {
		return err
	}
	kineto, err := measure(b.program, "analyze", trace)
	if err != nil {
		return err
	}
	fmt.Printf("  %s of a PyTorch trace: %v\n", text.Plural(events, "device event"), kineto)
	for _, form := range testprofile.Forms() {
		dir := filepath.Join(b.dir, fmt.Sprint(form.File, "-", events))
		if _, err := os.Stat(dir); err != nil {
			// In a process of its own, whose memory does not count towards what is measured.
			if _, err := measure(os.Args[0], "-write", form.File, "-dir", dir, strconv.Itoa(events)); err != nil {
				return err
			}
		}
		ours, err := measure(b.program, "analyze", dir)
		if err != nil {
			return err
		}
		fmt.Printf("  %s: %v\n", form.File, ours)
		b.atMost("time over the PyTorch trace's", ours.over(kineto), 3, "times")
		b.atMost("peak over the PyTorch trace's", ours.peak/kineto.peak, 2, "times")
	}
	return nil
}

func (b *bench) deviceEvents(trace string) (int, error) {
	out, err := exec.Command(b.program, "query", trace, "--sql", "SELECT count(*) AS n FROM events", "--json").Output()
	if err != nil {
		return 0, err
	}
	var rows [1]struct{ N int }
	err = json.Unmarshal(out, &rows)
	return rows[0].N, err
}

// writeForm makes the folder dir, with a made-up file of that form.
func writeForm(file, dir, events string) error {
	n, err := strconv.Atoi(events)
	if err != nil {
		return err
	}
	unfinished := dir + ".tmp"
	if err := cmp.Or(os.RemoveAll(unfinished), os.MkdirAll(unfinished, 0o755)); err != nil {
		return err
	}
	for _, form := range testprofile.Forms() {
		if form.File == file {
			err = form.Write(filepath.Join(unfinished, file), n)
		}
	}
	if err != nil {
		return err
	}
	return os.Rename(unfinished, dir)
}
