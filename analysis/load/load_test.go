package load

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/progress"
)

const eventTable = "rank,step,name,kind,start_us,duration_us\n0,1,a,compute,0,10\n1,1,a,compute,0,12\n"

func TestFolders(t *testing.T) {
	pair := files{"run/rank0.json": rankOf(0, 2), "run/rank1.json.gz": gzipped(rankOf(1, 2)), "__MACOSX/run/._rank0.json": "\x00\x05"}
	bare := made{step: 5}.String()
	whole := pair.tar(t)
	for _, c := range []struct {
		name       string
		files      files
		open       []string // the whole folder when nil
		options    Options
		ranks      []int
		unreadable []int
		warning    string // parts of the only warning
		err        string // parts of the error
	}{
		{name: "other files are passed over", ranks: []int{0, 1}, files: files{
			"a/b/c/x.json": rankOf(0, 2), "追踪 数据/y.json": rankOf(1, 2), "notes.txt": "slow", "config.json": `{"rank": 1}`, "rank0_args.json": `{"lr": 1}`,
			"rank0.log": "", "loss.csv": "step,loss\n1,2\n", "rank0_metrics.json": "{}\n{}\n", "report.xlsx": files{"xl/workbook.xml": "<a/>"}.zip(t),
			"._rank1.json": "\x00\x05", "__MACOSX/rank2.json": "\x00", "communication.json": "{}", "analysis.db": "other",
		}},
		{name: "format by content", files: files{"a.txt": gzipped(rankOf(0, 3)), "b.json.gz": rankOf(1, 3), "c": zstded("\uFEFF" + rankOf(2, 3))}, ranks: []int{0, 1, 2}},
		{name: "the trace's rank beats its name's", files: files{"rank7.json": rankOf(0, 1)}, ranks: []int{0}},
		{name: "rank from the file's name", files: files{"fsdp_rank-3.123.pt.trace.json": bare, "local_rank0_RANK_12.json": bare}, ranks: []int{3, 12}},
		{name: "rank from the folder's name", files: files{"rank_1/trace.json": bare, "rank_2/out/trace.json": bare}, ranks: []int{1, 2}},
		{name: "rank from a number in the name", files: files{"t_0.917.json": bare, "t_1.452.json": bare}, ranks: []int{0, 1}, warning: "number in each name"},
		{name: "no ranks at all", files: files{"a.json": bare, "b.json": made{step: 5, seconds: 9}.String()}, err: "a.json|b.json|rank0.json"},
		{name: "no rank among ranks", files: files{"a.json": rankOf(0, 1), "merged.json": bare}, ranks: []int{0}, unreadable: []int{capture.None}, warning: "merged.json|which rank"},

		{name: "zip", files: files{"a.bin": pair.zip(t)}, open: []string{"a.bin"}, ranks: []int{0, 1}},
		{name: "tar.gz", files: files{"a.tgz": gzipped(whole)}, open: []string{"a.tgz"}, ranks: []int{0, 1}},
		{name: "tar.zst in a folder", files: files{"a.tar.zst": zstded(whole)}, ranks: []int{0, 1}},
		{name: "zip in tar", files: files{"a.tar": files{"b.zip": pair.zip(t)}.tar(t)}, ranks: []int{0, 1}},
		{name: "an archive for each rank", files: files{"rank0.json": rankOf(0, 2), "rank1.zip": files{"t.json": rankOf(1, 2)}.zip(t)}, ranks: []int{0, 1}},
		{name: "an archive beside traces", files: files{"old.zip": pair.zip(t), "rank0.json": rankOf(0, 1)}, ranks: []int{0}, warning: "old.zip|not opened"},
		{name: "names that point outside", files: files{"a.zip": files{"../../x.json": rankOf(0, 2), `C:\y.json`: rankOf(1, 2)}.zip(t)}, ranks: []int{0, 1}},
		{name: "tar cut short", files: files{"a.tar": whole[:strings.Index(whole, "run/rank1")+100]}, ranks: []int{0}, warning: "a.tar|cut short"},
		{name: "zip cut short", files: files{"a.zip": pair.zip(t)[:300]}, err: "a.zip|cut short|copy it again"},
		{name: "archive with no traces", files: files{"a.zip": files{"a.txt": "a"}.zip(t)}, open: []string{"a.zip"}, err: "a.zip|no traces"},
		{name: "an archive with no ending", files: files{"download": pair.zip(t)}, ranks: []int{0, 1}},
		{name: "a checkpoint beside traces", files: files{"rank0.json": rankOf(0, 1), "rank0.pt": pair.zip(t)}, ranks: []int{0}},
		{name: "a zipped trace among plain ones", files: files{"a.json": rankOf(0, 2), "b.json.zip": files{"b.json": rankOf(1, 2)}.zip(t)}, ranks: []int{0, 1}},
		{name: "a zip named as gzip", files: files{"rank0.json": rankOf(0, 2), "rank1.json.gz": files{"b.json": rankOf(1, 2)}.zip(t)}, ranks: []int{0, 1}},
		{name: "a rank packed with xz", files: files{"rank0.json": rankOf(0, 2), "rank1.json.xz": "\xfd7zXZ\x00"}, ranks: []int{0}, unreadable: []int{1}, warning: "rank1.json.xz|with xz|unpack it"},
		{name: "7-Zip", files: files{"a.7z": "7z\xbc\xaf\x27\x1c"}, err: "a.7z|7-Zip|unpack it"},
		{name: "a workbook", files: files{"t.xlsx": files{"xl/workbook.xml": "<a/>"}.zip(t)}, err: "t.xlsx|as CSV"},
		{name: "a table in milliseconds", files: files{"t.csv": strings.ReplaceAll(eventTable, "_us", "_ms")}, err: "t.csv|no column start_us or duration_us"},
		{name: "Ascend's raw data", files: files{"PROF_000001_2024_AB/host/x": "1"}, err: "PROF_000001_2024_AB|raw|analyse"},
		{name: "an unfinished copy", files: files{"a.json": rankOf(0, 1), "a.json.tmp": rankOf(0, 1)[:500]}, ranks: []int{0}},
		{name: "an unfinished rank", files: files{"rank0.json": rankOf(0, 2), "rank1.json.tmp": ""}, ranks: []int{0}, unreadable: []int{1}, warning: "rank1.json.tmp|empty"},
		{name: "long metadata first", ranks: []int{0}, files: files{
			"a.pt.trace.json":       `{"config": "` + strings.Repeat("x", 300_000) + `",` + rankOf(0, 1)[1:],
			"rank0_exec_trace.json": `{"nodes": [` + strings.Repeat("1,", 300_000) + `1]}`,
		}},
		{name: "a log line first", files: files{"rank0.json": "Completed {1}\n" + rankOf(1, 2)}, ranks: []int{1}},
		{name: "zeros for a header", files: files{"rank3.json": strings.Repeat("\x00", 120) + rankOf(3, 4)[120:]}, ranks: []int{3}},
		{name: "a window missing", ranks: []int{0, 1}, warning: "rank 0 has 2 profiling windows|rank 1", files: files{
			"a.json": rankOf(0, 2), "b.json": rankOf(1, 2), "c.json": made{0, 2, 9, 5, ""}.String(),
		}},

		{name: "an empty rank", files: files{"rank0.json": rankOf(0, 2), "rank1.json": ""}, ranks: []int{0}, unreadable: []int{1}, warning: "rank 1 is missing|rank1.json|empty"},
		{name: "a rank of noise", files: files{"rank0.json": rankOf(0, 2), "rank1.json.gz": "\x1f\x8bnoise and more noise"}, ranks: []int{0}, unreadable: []int{1}, warning: "rank1.json.gz"},
		{name: "a rank cut in its header", files: files{"rank0.json": rankOf(0, 2), "rank1.json": `{"schemaV`}, ranks: []int{0}, unreadable: []int{1}, warning: "cut short"},
		{name: "a rank with no events", files: files{"a.json": rankOf(0, 2), "b.json": rankOf(1, 2)[:130]}, ranks: []int{0}, unreadable: []int{1}, warning: "b.json|no device events"},
		{name: "a named file that is no trace", files: files{"a.json": rankOf(0, 1), "b.txt": "b"}, open: []string{"a.json", "b.txt"}, ranks: []int{0}, unreadable: []int{capture.None}, warning: "b.txt|not a trace"},
		{name: "only that file", files: files{"b.json": `{"a": 1}`}, open: []string{"b.json"}, err: "b.json|not a trace|a PyTorch trace"},
		{name: "a pointer", files: files{"rank0.json": "version https://git-lfs.github.com/spec/v1\n"}, err: "git lfs pull"},
		{name: "every rank unreadable", files: files{"rank0.json": "", "rank1.json": ""}, err: "none of the 2|rank0.json"},
		{name: "empty folder", err: "is empty|a PyTorch trace"},
		{name: "no traces", files: files{"a.txt": "a"}, err: "no traces among its 1 file"},
		{name: "missing path", open: []string{"nowhere"}, err: "nowhere|check the path"},
		{name: "one path of two has none", files: files{"a/rank0.json": rankOf(0, 1), "b/x.txt": ""}, open: []string{"a", "b"}, ranks: []int{0}, warning: "b has no traces"},
		{name: "a path given twice", files: pair, open: []string{"run", "run/rank0.json", "run/"}, ranks: []int{0, 1}},
		{name: "a pattern", files: pair, open: []string{"run/rank*.gz"}, ranks: []int{1}},
		{name: "a world past the limit", files: files{"a.json": rankOf(0, 1<<21)}, err: "a.json|limit"},
		{name: "control characters in a name", files: files{"rank0\x1b[2J\n.json": ""}, err: `rank0\x1b[2J\n.json`},

		{name: "a copy", files: files{"a.json": rankOf(0, 1), "a.json.gz": gzipped(rankOf(0, 1))}, ranks: []int{0}, warning: "a.json|a.json.gz|same recording"},
		{name: "two runs of a rank", files: files{"a.json": rankOf(0, 1), "b.json": made{0, 1, 5, 60, ""}.String()}, err: "a.json|b.json|both rank 0|step 5"},
		{name: "two at once", files: files{"a.json": rankOf(0, 1), "b.json": made{0, 1, 6, 0, ""}.String() + " ", "c.json": strings.Replace(rankOf(0, 1), `"dur": 50`, `"dur": 51`, 1)}, err: "overlap"},
		{name: "windows with no steps", files: files{"a.json": made{world: 1}.String(), "b.json": made{world: 1, seconds: 5}.String()}, ranks: []int{0}, warning: "taken as profiling windows"},
		{name: "windows by iteration", files: files{"iteration_5/t.json": rankOf(0, 1), "iteration_9/t.json": made{0, 1, 9, 5, ""}.String()}, ranks: []int{0}},
		{name: "windows in folders of their own", files: files{"run1/t.json": rankOf(0, 1), "run2/t.json": made{0, 1, 9, 5, ""}.String()}, ranks: []int{0}, warning: "run1|run2|two runs"},
		{name: "windows days apart", files: files{"a.json": rankOf(0, 1), "b.json": made{0, 1, 6, 200_000, ""}.String()}, ranks: []int{0}, warning: "two runs"},
		{name: "two world sizes", files: files{"a.json": rankOf(0, 2), "b.json": rankOf(1, 4)}, err: "a.json|b.json|different jobs|2 and 4"},
		{name: "two formats", files: files{"a.json": rankOf(2, 4), "b.csv": eventTable}, err: "different jobs|event table"},
		{name: "two devices", files: files{"a.json": made{0, 2, 5, 0, "A100"}.String(), "b.json": made{1, 2, 5, 0, "H100"}.String()}, ranks: []int{0, 1}, warning: "b.json|another kind of device"},
		{name: "other steps", files: files{"a.json": rankOf(0, 2), "b.json": made{1, 2, 9, 0, ""}.String()}, ranks: []int{0, 1}, warning: "rank 1|other steps"},
		{name: "another day", files: files{"a.json": rankOf(0, 2), "b.json": made{1, 2, 5, 90_000, ""}.String()}, ranks: []int{0, 1}, warning: "an hour"},
		{name: "another clock", files: files{"a.json": rankOf(0, 2), "b.json": made{1, 2, 5, 90, ""}.String()}, ranks: []int{0, 1}},

		{name: "chosen ranks", files: files{"rank0.json": "", "rank1.json": rankOf(1, 3), "rank2.json": rankOf(2, 3)}, options: Options{Ranks: []int{1}}, ranks: []int{1}},
		{name: "chosen from a table", files: files{"t.csv": eventTable}, options: Options{Ranks: []int{1, 5}}, ranks: []int{1}, warning: "rank 5"},
		{name: "none of the chosen", files: pair, options: Options{Ranks: []int{4}}, err: "has ranks 0, 1, not rank 4"},
		{name: "a budget too small for one", files: pair, options: Options{Jobs: 1, Memory: 1}, ranks: []int{0, 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := c.files.write(t)
			paths := []string{dir}
			if c.open != nil {
				paths = nil
			}
			for _, name := range c.open {
				paths = append(paths, dir+"/"+name)
			}
			if c.err != "" {
				_, err := c.options.Open(t.Context(), paths...)
				if err == nil || !containsAll(err.Error(), c.err) || strings.Contains(err.Error(), "\n") {
					t.Fatalf("the error is %v, want one line with %s", err, c.err)
				}
				return
			}
			set, err := read(t, c.options, paths...)
			must(t, err)
			var ranks, unreadable []int
			for _, r := range set.Ranks {
				ranks = append(ranks, r.ID)
			}
			for _, u := range set.Unreadable {
				unreadable = append(unreadable, u.ID)
			}
			if !slices.Equal(ranks, c.ranks) || !slices.Equal(unreadable, c.unreadable) {
				t.Errorf("read %v and not %v, want %v and not %v", ranks, unreadable, c.ranks, c.unreadable)
			}
			if len(set.Warnings) != min(1, len(c.warning)) || !containsAll(strings.Join(set.Warnings, ""), c.warning) {
				t.Errorf("warnings are %q, want %q", set.Warnings, c.warning)
			}
		})
	}
}

func TestLinks(t *testing.T) {
	dir := files{"run/rank0.json": rankOf(0, 2), "elsewhere/rank1.json": rankOf(1, 2), "other/rank0.json": rankOf(0, 8)}.write(t)
	for link, target := range map[string]string{
		"run/loop": ".", "run/up": "..", "run/a": "b", "run/b": "a", "run/latest.json": "rank0.json", "run/more": "../elsewhere", "run/gone": "nowhere",
	} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Skip("this system has no symbolic links")
		}
	}
	set, err := read(t, Options{}, filepath.Join(dir, "run"))
	must(t, err)
	if len(set.Ranks) != 2 || len(set.Warnings) > 0 {
		t.Errorf("%d ranks, with warnings %q", len(set.Ranks), set.Warnings)
	}
}

func TestWindowsAreJoinedWithoutTheTimeBetween(t *testing.T) {
	for name, world := range map[string]int{"with a rank": 1, "with none": 0} {
		job := open(t, files{"t_20.json": made{0, world, 20, 60, ""}.String(), "t_10.json": made{0, world, 10, 0, ""}.String()}.write(t))
		want := trace.Split{Total: 400 * time.Microsecond, Computing: 300 * time.Microsecond, Free: 100 * time.Microsecond}
		if got := splitOf(t, job, 0); got != want || job.StepTime().Count != 2 || strings.Contains(strings.Join(job.Warnings(), ""), "t_10") {
			t.Errorf("%s: split %+v, steps %+v, warnings %q", name, got, job.StepTime(), job.Warnings())
		}
		var names []string
		for e := range job.Events() {
			names = append(names, e.Name)
		}
		if want := []string{"gemm10", "gemm11", "gemm20", "gemm21"}; !slices.Equal(names, want) {
			t.Errorf("%s: events are %v, want %v", name, names, want)
		}
	}
}

// Joining must carry every index of an event over to the joined lists.
func TestJoinedWindowsKeepWhatEachEventPointsTo(t *testing.T) {
	window := func(cfg synth.Config) *capture.Rank {
		dir := t.TempDir()
		_, err := synth.Write(t.Context(), dir, cfg)
		must(t, err)
		set, err := read(t, Options{Ranks: []int{0}}, dir)
		must(t, err)
		return set.Ranks[0]
	}
	a, b := window(synth.Config{DP: 2, Steps: 1}), window(synth.Config{TP: 2, DP: 2, Steps: 1, Hidden: 1024})
	for i := range b.Events.Start {
		b.Events.Start[i] += time.Minute
	}
	b.Steps[0].Number += 10
	n := a.Events.Len()
	appendWindow(a, b)
	must(t, a.Check())
	for i := range b.Events.Len() {
		same := a.Name(n+i) == b.Name(i) && (b.Op(i) == nil || opKey(*a.Op(n + i)) == opKey(*b.Op(i)))
		if c := b.Comm(i); c != nil && c.Group != capture.None {
			same = same && slices.Equal(a.Groups[a.Comm(n+i).Group].Members, b.Groups[c.Group].Members)
		}
		if s := b.Events.Scope[i]; s != capture.None {
			same = same && a.Scopes[a.Events.Scope[n+i]].Name == b.Scopes[s].Name
		}
		if !same || a.Steps[a.Events.Step[n+i]].Number != b.Steps[0].Number {
			t.Fatalf("event %d, %s, changed", i, b.Name(i))
		}
	}
}

func TestUnreadableRankIsMissingAndStrictRefusesIt(t *testing.T) {
	dir := files{"rank0.json": rankOf(0, 2), "rank1.json": ""}.write(t)
	if missing := open(t, dir).MissingRanks(); !slices.Equal(missing, []int{1}) {
		t.Errorf("missing ranks are %v", missing)
	}
	if _, err := (Options{Strict: true}).Open(t.Context(), dir); err == nil || !containsAll(err.Error(), "strict|rank1.json") {
		t.Errorf("the error is %v", err)
	}
	_, err := Options{Strict: true}.Open(t.Context(), "testdata/awkward/clean")
	must(t, err)
}

func TestMissingPathIsErrNotExist(t *testing.T) {
	if _, err := Open(t.Context(), "nowhere"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the error is %v", err)
	}
}

func TestPanicCostsOnlyItsFile(t *testing.T) {
	u := &unit{Recording: reader.Recording{Name: "a.json", Read: func(context.Context, reader.Options) ([]*capture.Rank, error) { panic("index out of range") }}}
	if _, err := u.load(t.Context(), reader.Options{}); err == nil || !strings.Contains(err.Error(), "index out of range") {
		t.Errorf("the error is %v", err)
	}
}

func TestCancellingStopsTheReading(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ctx = progress.With(ctx, func(u progress.Update) {
		if u.Stage == "reading" {
			cancel()
		}
	})
	if _, err := (Options{}).OpenFS(ctx, fstest.MapFS{"a.json": {Data: []byte(rankOf(0, 1))}}); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

func TestProgressEndsAtItsTotal(t *testing.T) {
	var mu sync.Mutex
	var last progress.Update
	ctx := progress.With(t.Context(), func(u progress.Update) {
		mu.Lock()
		defer mu.Unlock()
		if u.Stage == "reading" && u.Done >= last.Done {
			last = u
		}
	})
	_, err := Open(ctx, "testdata/awkward/late-rank")
	must(t, err)
	if last.Total == 0 || last.Done != last.Total {
		t.Errorf("progress ended at %+v", last)
	}
}

func TestJobsAndMemoryBoundWhatIsReadAtOnce(t *testing.T) {
	units := slices.Repeat([]*unit{{}}, 12)
	each := units[0].workingMemory()
	for _, o := range []Options{{Jobs: 3}, {Jobs: 8, Memory: 3 * each}} {
		var now, calls atomic.Int32
		must(t, o.eachUnit(t.Context(), units, func(context.Context, int) error {
			defer now.Add(-1)
			if calls.Add(1); now.Add(1) > 3 {
				return errors.New("more than three at once")
			}
			time.Sleep(time.Millisecond)
			return nil
		}))
		if calls.Load() != 12 {
			t.Errorf("%d units were read", calls.Load())
		}
	}
}

func TestEveryFormatOfASyntheticJob(t *testing.T) {
	for _, format := range []synth.Format{synth.Kineto, synth.Ascend, synth.Table} {
		dir := t.TempDir()
		truth, err := synth.Write(t.Context(), dir, synth.Config{TP: 2, PP: 2, Steps: 2, Microbatches: 2, Noise: 0.02, Format: format, MC2: format == synth.Ascend})
		must(t, err)
		job := open(t, dir)
		if !job.Synthetic() || job.StepTime().Median != truth.Step.Median {
			t.Errorf("%v: synthetic %v, step %v, want %v", format, job.Synthetic(), job.StepTime().Median, truth.Step.Median)
		}
		set, err := read(t, Options{}, dir)
		must(t, err)
		a, b := set.Ranks[0], set.Ranks[1]
		shared := slices.ContainsFunc(a.Groups, func(g capture.Group) bool {
			return slices.ContainsFunc(b.Groups, func(h capture.Group) bool {
				return len(g.Members) > 0 && len(h.Members) > 0 && &g.Members[0] == &h.Members[0]
			})
		})
		if !shared {
			t.Errorf("%v: ranks 0 and 1 share no list of members", format)
		}
	}
}

func FuzzOpen(f *testing.F) {
	pair := files{"rank0.json": rankOf(0, 2), "x/kernel_details.csv": "Name,Start Time(us),Duration(us)\na,1,2\n", "t.csv": eventTable}
	for _, seed := range []string{eventTable, pair.zip(f), pair.tar(f), gzipped(pair.tar(f)), files{"t.csv": eventTable}.tar(f),
		"rank,step,name,kind,start_us,duration_us,collective,group,bytes\n0,1,a,comm,0,9,send,0 1,8\n1,1,a,comm,2,7,recv,0 1,8\n0,2,b,comm,20,5,all_reduce,0 1,\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		found, err := findFS(t.Context(), fstest.MapFS{"rank0.tar": {Data: data}}, "fuzz")
		if err != nil {
			return
		}
		defer found.close()
		for _, u := range found.units {
			_, _ = u.Read(t.Context(), reader.Options{}) // without the guard against panics
		}
		if set, err := (Options{}).readSet(t.Context(), found); err == nil {
			for _, r := range set.Ranks {
				must(t, r.Check())
			}
		}
	})
}

func TestTheManualsEventTable(t *testing.T) {
	page, err := os.ReadFile("../../docs/formats.md")
	must(t, err)
	_, rest, _ := strings.Cut(string(page), "```csv")
	example, _, _ := strings.Cut(rest, "```")
	job := open(t, files{"events.csv": example}.write(t))
	want := trace.Split{Total: 1340 * time.Microsecond, Computing: 700 * time.Microsecond, Communication: 640 * time.Microsecond}
	if got := splitOf(t, job, 1); got != want || job.Layout().PP != 2 {
		t.Errorf("rank 1 has %+v, in %d stages", got, job.Layout().PP)
	}
}
