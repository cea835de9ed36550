//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// cell compares the time of notebook cells that use a job with the release's.
// `make bench-kernel` has the other targets of the kernel.
func (b *bench) cell() error {
	if b.release == "" {
		return errNoRelease
	}
	for _, c := range []struct{ name, code string }{
		{"a table", "job.Bounds()"},
		{"a loop over events", "n := 0\nfor e := range job.Events(0) { n += len(e.Name) }\nn"},
		{"a chart", "charts.Bounds(job)"},
	} {
		now, before, err := compare(5, b.cellTime(b.program, c.code), b.cellTime(b.release, c.code))
		if err != nil {
			return err
		}
		fmt.Printf("  %s: %.2f s, and in the release %.2f s\n", c.name, now.wall.Seconds(), before.wall.Seconds())
		b.atMost(c.name+", over the release", now.over(before), 1, "times")
	}
	return nil
}

// cellTime returns a run of a notebook that repeats one cell on the demo job. Its
// cost is the least time from one of them to the next, which other work on the machine disturbs least.
func (b *bench) cellTime(program, code string) func() (cost, error) {
	type cell struct {
		Type     string   `json:"cell_type"`
		Metadata struct{} `json:"metadata"`
		Source   string   `json:"source"`
	}
	const repeats = 8
	sources := slices.Concat(
		[]string{"job, err := load.Open(ctx, load.DemoPath)\nif err != nil { return err }\nvar starts []int64"},
		slices.Repeat([]string{"starts = append(starts, time.Now().UnixNano())\n" + code}, repeats),
		[]string{`os.WriteFile("cell.json", []byte(strings.ReplaceAll(fmt.Sprint(starts), " ", ",")), 0o666)`},
	)
	notebook := struct {
		Format int    `json:"nbformat"`
		Cells  []cell `json:"cells"`
	}{Format: 4}
	for _, source := range sources {
		notebook.Cells = append(notebook.Cells, cell{Type: "code", Source: source})
	}
	return func() (cost, error) {
		base := filepath.Join(b.dir, "cell")
		data, err := json.Marshal(notebook)
		if err == nil {
			err = os.WriteFile(base+".ipynb", data, 0o666)
		}
		if err == nil {
			_, err = measure(program, "run", base+".ipynb", "-o", base+".html")
		}
		if err == nil {
			data, err = os.ReadFile(base + ".json")
		}
		if err != nil {
			return cost{}, err
		}
		var starts [repeats]time.Duration
		if err := json.Unmarshal(data, &starts); err != nil {
			return cost{}, fmt.Errorf("%s.json holds %q: %w", base, strings.TrimSpace(string(data)), err)
		}
		var times []time.Duration
		for i, start := range starts[1:] {
			times = append(times, start-starts[i])
		}
		return cost{wall: slices.Min(times)}, nil
	}
}
