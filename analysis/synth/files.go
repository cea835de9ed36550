package synth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing/fstest"

	"github.com/klauspost/compress/gzip"

	"github.com/rankbook/rankbook/internal/atomicfile"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/progress"
)

const (
	truthFile = "truth.json"
	// epoch is when every job begins: 2025-01-01 00:00 UTC, in Unix nanoseconds.
	epoch = 1735689600e9
)

// ownName matches what this package writes into a folder, besides the truth.
var ownName = regexp.MustCompile(`^synthetic_(rank\d+(\.pt\.trace\.json(\.gz)?|_ascend_pt)|events\.csv(\.gz)?)$`)

// A file is one file of a capture, not yet written.
type file struct {
	name  string // with slashes
	write func(context.Context, io.Writer) error
}

// A store keeps one file, which fill writes.
type store func(name string, fill func(io.Writer) error) error

// Write schedules the job that cfg describes, and writes its traces and truth.json into dir.
func Write(ctx context.Context, dir string, cfg Config) (*Truth, error) {
	job, err := Plan(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return job.Truth, job.Write(ctx, dir)
}

// Write writes the job's traces and truth.json into dir, which is made if need
// be. They replace any synthetic job written there before; other files stay.
func (j *Job) Write(ctx context.Context, dir string) error {
	if err := clearJob(dir); err != nil {
		return err
	}
	keep := func(name string, fill func(io.Writer) error) error {
		return atomicfile.Write(ctx, filepath.Join(dir, filepath.FromSlash(name)), fill)
	}
	if err := j.render(ctx, keep); err != nil {
		return err
	}
	return keep(truthFile, func(w io.Writer) error {
		enc := json.NewEncoder(w)
		enc.SetIndent("", " ")
		return enc.Encode(j.Truth)
	})
}

// clearJob removes an earlier job, whose ranks would else be read as part of the new one.
func clearJob(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot write into %s: %w; choose a folder that you can write to", dir, errors.Unwrap(err))
	}
	path := filepath.Join(dir, truthFile)
	if f, err := os.Open(path); err == nil {
		head, _ := io.ReadAll(io.LimitReader(f, 64))
		_ = f.Close()
		if !bytes.Contains(head, []byte(`"synthetic": true`)) {
			return fmt.Errorf("%s is not from a synthetic job and would be overwritten; choose another folder", path)
		}
	}
	atomicfile.Sweep(dir, func(name string) bool { return name == truthFile || ownName.MatchString(name) })
	for _, e := range entries {
		if e.Name() == truthFile || ownName.MatchString(e.Name()) {
			if err := os.RemoveAll(filepath.Join(dir, e.Name())); err != nil {
				return fmt.Errorf("cannot replace the earlier job: %w; choose another folder", err)
			}
		}
	}
	return nil
}

// FS returns the job's traces, without truth.json, as files in memory. They
// take about 1.3 kB for each device event, so write a large job to disk.
func (j *Job) FS(ctx context.Context) (fs.FS, error) {
	var mu sync.Mutex
	files, largest := fstest.MapFS{}, 0
	err := j.render(ctx, func(name string, fill func(io.Writer) error) error {
		var buf bytes.Buffer
		if j.schedule.cfg.Format == Kineto {
			// The ranks' files are of a size, and growing a buffer costs as much as filling it.
			mu.Lock()
			size := largest
			mu.Unlock()
			buf.Grow(size + size/16)
		}
		err := fill(&buf)
		mu.Lock()
		defer mu.Unlock()
		files[name], largest = &fstest.MapFile{Data: buf.Bytes(), Mode: 0o444}, max(largest, buf.Len())
		return err
	})
	if err != nil {
		return nil, err
	}
	return files, nil
}

func (j *Job) render(ctx context.Context, keep store) error {
	cfg := j.schedule.cfg
	ranks := cfg.written()
	var done atomic.Int64
	advance := func() { progress.Report(ctx, "generating", done.Add(1), int64(len(ranks))) }
	if cfg.Format == Table {
		return j.keep(ctx, keep, file{"synthetic_events.csv", func(ctx context.Context, w io.Writer) error { return j.writeTable(ctx, w, advance) }})
	}
	return parallel.Each(ctx, len(ranks), func(i int) error {
		files := j.kinetoFiles
		if cfg.Format == Ascend {
			files = j.ascendFiles
		}
		for _, f := range files(ranks[i]) {
			if err := j.keep(ctx, keep, f); err != nil {
				return err
			}
		}
		advance()
		return nil
	})
}

func (j *Job) keep(ctx context.Context, keep store, f file) error {
	if !j.schedule.cfg.Gzip {
		return keep(f.name, func(w io.Writer) error { return f.write(ctx, w) })
	}
	return keep(f.name+".gz", func(w io.Writer) error {
		z, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
		if err != nil {
			return err
		}
		if err := f.write(ctx, z); err != nil {
			return err
		}
		return z.Close()
	})
}

// intList prints numbers as Python does a list.
func intList(numbers []int) string { return strings.ReplaceAll(fmt.Sprint(numbers), " ", ", ") }
