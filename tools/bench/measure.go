//go:build unix

package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/rankbook/rankbook/internal/text"
)

const mib = 1 << 20

// cost is what one run took.
type cost struct {
	wall, cpu time.Duration
	peak      float64 // resident bytes
	anonymous float64 // the peak of those that no file backs, where the system tells; else the same
}

func (c cost) String() string {
	return fmt.Sprintf("%s (%s of CPU), peak %s", text.Duration(c.wall), text.Duration(c.cpu), text.Bytes(c.peak))
}

func (c cost) over(other cost) float64 { return c.wall.Seconds() / other.wall.Seconds() }

// measure runs a command and throws its output away. Linux counts this
// process's own peak towards a child's, so parts that load a job here come last.
func measure(command ...string) (cost, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", cores)), &stderr
	start := time.Now()
	var anonymous float64
	err := cmd.Start()
	if err == nil {
		stop := watchAnonymous(cmd.Process.Pid)
		err = cmd.Wait()
		anonymous = stop()
	}
	if err != nil {
		return cost{}, fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, &stderr)
	}
	c := cost{wall: time.Since(start), cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		if c.peak = float64(usage.Maxrss); runtime.GOOS != "darwin" {
			c.peak *= 1024
		}
	}
	c.anonymous = cmp.Or(anonymous, c.peak)
	return c, nil
}

// watchAnonymous samples a process's anonymous memory, of which Linux keeps no peak, until stop returns the most that it saw.
func watchAnonymous(pid int) (stop func() float64) {
	done, result := make(chan struct{}), make(chan float64)
	go func() {
		var most float64
		// Runs of under half a second are measured for their time, which sampling would disturb.
		for tick := time.After(500 * time.Millisecond); ; tick = time.After(10 * time.Millisecond) {
			select {
			case <-done:
				result <- most
				return
			case <-tick:
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
				_, rest, _ := strings.Cut(string(status), "RssAnon:")
				var kib float64
				_, _ = fmt.Sscan(rest, &kib)
				most = max(most, kib*1024)
			}
		}
	}()
	return func() float64 { close(done); return <-result }
}

func command(words ...string) func() (cost, error) {
	return func() (cost, error) { return measure(words...) }
}

// compare runs two things in turn, so that both meet the same disturbances. For
// each it gives the run of median time, with the highest peak of any.
func compare(rounds int, first, second func() (cost, error)) (a, b cost, err error) {
	var runs [2][]cost
	for range rounds {
		for i, run := range []func() (cost, error){first, second} {
			c, err := run()
			if err != nil {
				return a, b, err
			}
			runs[i] = append(runs[i], c)
		}
	}
	median := func(runs []cost) cost {
		slices.SortFunc(runs, func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })
		middle := runs[len(runs)/2]
		for _, c := range runs {
			middle.peak, middle.anonymous = max(middle.peak, c.peak), max(middle.anonymous, c.anonymous)
		}
		return middle
	}
	return median(runs[0]), median(runs[1]), nil
}

func unpackedSize(path string) (float64, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	z, err := gzip.NewReader(f)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	n, err := io.Copy(io.Discard, z)
	return float64(n), err
}

// synthesise makes a job's traces with these flags of synth, unless an earlier run has.
func (b *bench) synthesise(name, flags string) (string, error) {
	dir := filepath.Join(b.dir, name)
	done := filepath.Join(b.dir, name+".flags")
	if made, _ := os.ReadFile(done); string(made) == flags {
		return dir, nil
	}
	fmt.Printf("  making %s: rankbook synth %s\n", dir, flags)
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if _, err := measure(append([]string{b.program, "synth", "-o", dir}, strings.Fields(flags)...)...); err != nil {
		return "", err
	}
	return dir, os.WriteFile(done, []byte(flags), 0o644)
}

// oneRank makes a single trace of so many steps.
func (b *bench) oneRank(name string, steps int) (string, error) {
	dir, err := b.synthesise(name, fmt.Sprint("--gzip --tp 2 --ranks 0 --layers 16 --microbatches 8 --steps ", steps))
	if err != nil {
		return "", err
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*.json.gz"))
	if len(files) != 1 {
		return "", fmt.Errorf("%s has %d traces, not one; delete %s", dir, len(files), b.dir)
	}
	return files[0], nil
}

// install measures a copy of the program from here on. Linux may cache a file that the
// linker has just written in huge pages, and then counts up to 11 MiB of unused code as resident.
func (b *bench) install() error {
	from, err := os.Open(b.program)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.MkdirAll(b.dir, 0o777); err != nil {
		return err
	}
	b.program = filepath.Join(b.dir, "rankbook-measured")
	to, err := os.OpenFile(b.program, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o777)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return cmp.Or(err, to.Close())
}
