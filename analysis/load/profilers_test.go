package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/internal/testprofile"
)

func TestPublishedProfilerCaptures(t *testing.T) {
	sets := map[string]*capture.Set{}
	folder := testenv.Shared(t, "traces")
	eachSet(t, testenv.Shared(t, "expected/profilers-time.csv"), folder, func(t *testing.T, _ *analysis.Job, got trace.Split, want []string) {
		checkSplit(t, got, want[2:])
		_, name, _ := strings.Cut(t.Name(), "/")
		if sets[name] == nil {
			var err error
			sets[name], err = read(t, Options{}, filepath.Join(folder, name))
			must(t, err)
		}
		r := sets[name].Ranks[0]
		if sets[name].Ranks = sets[name].Ranks[1:]; r.Device.Name != want[0] || fmt.Sprint(r.Events.Len()) != want[1] {
			t.Errorf("rank %d has %d events on %q, want %s on %q", r.ID, r.Events.Len(), r.Device.Name, want[1], want[0])
		}
	})
}

func TestWhatIsFoundInPublishedProfiles(t *testing.T) {
	for name, want := range map[string]struct {
		steps, tp, dp int
		shapes        float64
	}{
		"xplane/tpu-v6e-4chip": {100, 4, 2, 0.99}, "xplane/tpu-v6e-4chip-json": {100, 4, 2, 0.99}, "xplane/mi300-8gpu-jax08": {5, 1, 8, 0.99},
		"xplane/tpu-vllm-json-a": {1, 2, 1, 0.7}, // the rest is paged attention, whose work depends on the data
		"nsight/a100-cudagraph":  {10, 1, 1, 0}, "rocprof/gfx1151-decode-csv": {1, 1, 1, 0},
	} {
		job := open(t, testenv.Shared(t, "traces/"+name))
		var out struct {
			Ranks []struct {
				Evidence struct{ Shapes float64 } `json:"evidence_ns"`
			}
		}
		data, err := json.Marshal(job)
		must(t, errors.Join(err, json.Unmarshal(data, &out)))
		shapes, layout := out.Ranks[0].Evidence.Shapes/float64(splitOf(t, job, 0).Computing), job.Layout()
		if len(job.OneOffList()) > 0 && strings.Contains(name, "tpu") {
			t.Errorf("%s has the one-offs %v", name, job.OneOffList())
		}
		steps := 1
		if _, note, inferred := strings.Cut(strings.Join(job.Assumptions(), " "), "much the same sequence of "); inferred {
			steps, _ = strconv.Atoi(strings.Fields(note)[3]) // "3 kernels repeats 100 times"
		}
		if steps != want.steps || layout.TP != want.tp || layout.DP != want.dp || shapes < want.shapes {
			t.Errorf("%s has %d steps, the layout %v and %.2f from shapes, want %+v", name, steps, layout.Sizes, shapes, want)
		}
	}
}

func formsWith(t *testing.T, kernels int, check func(t *testing.T, path string)) {
	for _, form := range testprofile.Forms() {
		t.Run(form.File, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), form.File)
			must(t, form.Write(path, kernels))
			check(t, path)
		})
	}
}

func TestEveryFormGivesTheSameJob(t *testing.T) {
	const us = time.Microsecond
	// Of 600 kernels, 60 communicate for 14 µs, 4 of them hidden, and the rest compute for 8.
	want := trace.Split{Total: 5998 * us, Computing: 4320 * us, Communication: 600 * us, Free: 1078 * us, Overlapped: 240 * us}
	formsWith(t, 3*testprofile.StepKernels, func(t *testing.T, path string) {
		digests := t.TempDir()
		_, err := Digest(t.Context(), digests, []string{path}, DigestOptions{})
		must(t, err)
		for _, source := range []string{path, digests} {
			set, err := read(t, Options{}, source)
			must(t, err)
			if r := set.Ranks[0]; slices.Contains(r.Events.Flags, 0) || r.Events.Start[0]-r.Events.Launch[0] != 500*us || len(r.Warnings) > 0 {
				t.Errorf("%s: not every kernel has its launch, or there are warnings: %q", source, r.Warnings)
			}
			job := open(t, source)
			if got := splitOf(t, job, 0); got != want {
				t.Errorf("%s: got %+v, want %+v", source, got, want)
			}
			if got := job.StepTime(); got.Count != 3 || got.Median != testprofile.StepNanoseconds {
				t.Errorf("%s: the inferred steps are %+v", source, got)
			}
		}
	})
}

func TestCutProfilesWarnOrAreRefused(t *testing.T) {
	formsWith(t, 300, func(t *testing.T, path string) {
		whole, err := os.ReadFile(path)
		must(t, err)
		for _, share := range []float64{0.3, 0.61, 0.97} {
			cut := int(share * float64(len(whole)))
			if filepath.Ext(path) == ".csv" { // a table that ends with a whole row is whole
				cut = bytes.LastIndexByte(whole[:cut], '\n') + 20
			}
			must(t, os.WriteFile(path, whole[:cut], 0o644))
			set, err := read(t, Options{}, path)
			if err != nil && !containsAll(err.Error(), filepath.Base(path)+"|again") {
				t.Errorf("cut at %v, the error lacks the file or a remedy: %v", share, err)
			}
			if err == nil && len(set.Ranks[0].Warnings) == 0 {
				t.Errorf("cut at %v, it is read without a warning", share)
			}
		}
	})
}

// workerScript makes the export of one process that runs an all-gather and then sends to the other of two.
func workerScript(environment string, peer int) string {
	payload := func(schema int, fields string) string {
		return fmt.Sprintf("x'01%014d%02d%046d"+"efbe000000000000%s'", 0, schema, 0, fields)
	}
	return testprofile.NsightTables + `
INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel'), (2, 'ncclDevKernel_AllGather_RING_LL'), (3, 'ncclDevKernel_SendRecv'),
	(4, 'nvjet_tst_128x128_64x6_2x1_v_bz_TNT'), (5, 'HF_TOKEN=hunter2');
INSERT INTO TARGET_INFO_GPU VALUES (0, 'NVIDIA A10', 72), (3, 'NVIDIA H100 80GB HBM3', 132);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (110, 120, 7, 1, 1), (260, 270, 7, 2, 1), (410, 420, 7, 3, 1);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (1000, 2000, 0, 1, 1, 0, 2, 1, 1, 1), (2000, 3000, 0, 1, 2, 0, 3, 1, 1, 1), (3000, 4000, 0, 1, 3, 0, 4, 1, 1, 1);
INSERT INTO NVTX_PAYLOAD_SCHEMA_ENTRIES VALUES (1, 1, 18, 'NCCL communicator ID', NULL), (1, 1, 5, 'No. of ranks', 8),
	(1, 2, 18, 'NCCL communicator ID', NULL), (1, 2, 22, 'Message size [bytes]', 8), (1, 2, 5, 'Peer rank', 16);
INSERT INTO NVTX_EVENTS VALUES (10, 20, 59, 7, 'ncclCommInitRank', NULL, ` + payload(1, "02000000") + `),
	(100, 130, 59, 7, 'ncclAllGather', NULL, ` + payload(2, "0004000000000000") + `),
	(200, 205, 59, 7, 'ncclGroupStart', NULL, NULL), (210, 220, 59, 7, 'ncclSend', NULL, ` + payload(2, fmt.Sprintf("0001000000000000%02d000000", peer)) + `),
	(250, 280, 59, 7, 'ncclGroupEnd', NULL, NULL), (400, 430, 59, 7, 'aten::mm, seq = 4, op_id = 9, sizes = [[64, 32], [32, 16]]', NULL, NULL),
	(50, 500, 60, 7, 'iteration 12', NULL, NULL), (600, NULL, 59, 7, 'still open', NULL, NULL);
` + environment
}

// twoWorkers returns a folder with the exports of ranks 5 and 2, which state their ranks in different places.
func twoWorkers(t *testing.T) string {
	dir := t.TempDir()
	must(t, testprofile.Database(filepath.Join(dir, "a.sqlite"), workerScript(`INSERT INTO META_DATA_CAPTURE SELECT 'PROCESS_0:ENVIRONMENT_VARIABLE', column1 FROM
		(VALUES ('SLURM_PROCID="5"'), ('SLURM_NTASKS="8"'), ('CUDA_VISIBLE_DEVICES="3"'), ('HF_TOKEN="hunter2"'));`, 0)))
	must(t, testprofile.Database(filepath.Join(dir, "b.sqlite"), workerScript(
		`INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('DeviceEnvironment', 'SLURM_PROCID=0;HF_TOKEN=hunter2;RANK=2;WORLD_SIZE=8;CUDA_VISIBLE_DEVICES=3,0');`, 1)))
	return dir
}

func TestNsightRanksShapesAndCollectives(t *testing.T) {
	set, err := read(t, Options{}, twoWorkers(t))
	must(t, err)
	for i, id := range []int{2, 5} {
		r := set.Ranks[i]
		if r.ID != id || r.World != 8 || r.Device.Index != 3 || r.Device.Units != 132 {
			t.Errorf("rank %d of %d is on %+v, want rank %d of 8 on device 3", r.ID, r.World, r.Device, id)
		}
		gather, send := r.Comm(0), r.Comm(1)
		if gather.Collective != trace.AllGather || gather.In != 1024 || gather.Out != 2048 || !slices.Equal(r.Groups[gather.Group].Members, []int{2, 5}) {
			t.Errorf("the all-gather is %+v in %+v", gather, r.Groups)
		}
		if send.Collective != trace.Send || send.In != 256 || int(send.Peer) != 7-id {
			t.Errorf("rank %d's send is %+v", id, send)
		}
		if op := r.Op(2); op.Name != "aten::mm" || op.Shapes() != "bf16[64,32] bf16[32,16]" {
			t.Errorf("the operator is %+v", op)
		}
	}
}

// mergedRocpd returns a database of two processes, with a copy, a ROCTx range and a call of RCCL's each.
func mergedRocpd(t *testing.T) string {
	var script string
	for _, rank := range []int{1, 0} {
		script += strings.ReplaceAll(testprofile.RocpdTables+fmt.Sprintf(`
INSERT INTO rocpd_info_process@ VALUES (7, '{"RANK":"%d","WORLD_SIZE":"2","HF_TOKEN":"hunter2"}');
INSERT INTO rocpd_string@ VALUES (1, 'HIP_RUNTIME_API'), (2, 'hipLaunchKernel'), (3, 'MARKER_CORE_RANGE_API'), (4, 'roctxThreadRangeA'),
	(5, 'RCCL_API'), (6, 'ncclAllReduce'), (7, 'MEMORY_COPY_HOST_TO_DEVICE');
INSERT INTO rocpd_info_kernel_symbol@ VALUES (1, 'ncclDevKernel_Generic_1(ncclDevKernelArgsStorage<4096ul>)');
INSERT INTO rocpd_event@ VALUES (1, 1, 11, '{}'), (2, 3, 12, '{"message":"forward"}'), (3, 5, 13, '{}'), (4, 0, 11, '{}');
INSERT INTO rocpd_region@ VALUES (7, 110, 120, 2, 1), (7, 50, 500, 4, 2), (7, 100, 130, 6, 3);
INSERT INTO rocpd_kernel_dispatch@ VALUES (1, 1, 1, 1000, %d, 4, 256, 1, 1, 512, 1, 1);
INSERT INTO rocpd_memory_copy@ VALUES (3000, 3500, 7, 0, 1, 4096, NULL);`, rank, 2000+rank), "@", fmt.Sprint("_p", 1-rank))
	}
	path := filepath.Join(t.TempDir(), "merged.db")
	must(t, testprofile.Database(path, script))
	return path
}

func TestRocpdProcessesCopiesAndRanges(t *testing.T) {
	set, err := read(t, Options{}, mergedRocpd(t))
	must(t, err)
	for id, r := range set.Ranks {
		e := &r.Events
		if len(set.Ranks) != 2 || r.World != 2 || e.Dur[0] != time.Duration(1000+id) || r.Device.Units != 304 {
			t.Errorf("rank %d of %d ran for %v on %+v", r.ID, r.World, e.Dur[0], r.Device)
		}
		if r.Comm(0).Collective != trace.AllReduce || r.Scopes[e.Scope[0]].Name != "forward" || r.Details.At(e.Detail[0]).Grid != [3]int32{2, 1, 1} {
			t.Errorf("the kernel has %+v in %+v", r.Comm(0), r.Scopes)
		}
		if e.Kind[1] != trace.Copy || !strings.Contains(r.Name(1), "HtoD") || r.Details.At(e.Detail[1]).Bytes != 4096 {
			t.Errorf("the copy is %s", r.Name(1))
		}
	}
}

// Reports and digests are made from the capture alone, so what is not in it can reach neither.
func TestNoSecretOfTheEnvironmentIsKept(t *testing.T) {
	plane := &testprofile.Plane{Name: "/device:GPU:0", Stats: []testprofile.Stat{{Name: "env", Text: "HF_TOKEN=hunter2"}}}
	plane.Line("Stream #1")("add", 1000, 2000, testprofile.Stat{Name: "command_line_args", Text: "--token hunter2"})
	for _, path := range []string{twoWorkers(t), mergedRocpd(t), files{"h.xplane.pb": string(testprofile.Space(plane))}.write(t)} {
		digests := t.TempDir()
		_, err := Digest(t.Context(), digests, []string{path}, DigestOptions{})
		must(t, err)
		var sets [2]*capture.Set
		for i, source := range []string{path, digests} {
			sets[i], err = read(t, Options{AllHostSpans: i == 0}, source)
			must(t, err)
			shown, err := json.Marshal(open(t, source))
			must(t, err)
			for _, r := range sets[i].Ranks {
				if strings.Contains(fmt.Sprintf("%+v %s", *r, shown), "hunter2") {
					t.Errorf("%s gives the secret away", source)
				}
			}
		}
		if diff := cmp.Diff([]any{sets[0].Ranks[0].Groups, sets[0].Ranks[0].Comms}, []any{sets[1].Ranks[0].Groups, sets[1].Ranks[0].Comms}); diff != "" {
			t.Errorf("the digest of %s has other collectives: %s", path, diff)
		}
	}
}

func TestOneOfSeveralFormsIsRead(t *testing.T) {
	for want, forms := range map[string][]int{"host.xplane.pb": {1, 2}, "7_results.db": {3, 4, 5}, "report.sqlite": {0}} {
		dir := t.TempDir()
		for _, i := range forms {
			form := testprofile.Forms()[i]
			must(t, form.Write(filepath.Join(dir, form.File), 10))
		}
		source := dir
		if want == "report.sqlite" {
			source = filepath.Join(dir, "report.nsys-rep")
			must(t, os.WriteFile(source, []byte("NVIDIA Tegra Profiler Report 2024@6"), 0o644))
		}
		set, err := read(t, Options{}, source)
		must(t, err)
		if r := set.Ranks[0]; len(set.Ranks) != 1 || len(set.Warnings) > 0 || !slices.Equal(r.Files, []string{filepath.Join(dir, want)}) {
			t.Errorf("read %q with the warnings %q, want only %s", r.Files, set.Warnings, want)
		}
	}
}

func TestRenamedFilesStayOneRecording(t *testing.T) {
	for _, c := range []struct {
		forms []int
		names map[string]string
	}{
		{[]int{1, 2}, map[string]string{"host.xplane.pb": "run.pb", "host.trace.json.gz": "run.json.gz"}},
		{[]int{5}, map[string]string{"7_kernel_trace.csv": "7_kernel_trace (1).csv", "7_hip_api_trace.csv": "7_hip_api_trace (1).csv"}},
		{[]int{5}, map[string]string{"7_kernel_trace.csv": "kernels.csv", "7_hip_api_trace.csv": "hip.csv"}},
		{[]int{5}, map[string]string{"7_kernel_trace.csv": "kernels.csv"}},
	} {
		dir := t.TempDir()
		for _, i := range c.forms {
			must(t, testprofile.Forms()[i].Write(filepath.Join(dir, testprofile.Forms()[i].File), 10))
		}
		for from, to := range c.names {
			must(t, os.Rename(filepath.Join(dir, from), filepath.Join(dir, to)))
		}
		if ranks := readCaptures(t, Options{}, dir); len(ranks) != 1 || ranks[0].HostSide.Launches != 10 {
			t.Errorf("%v gives %d ranks, the first with %d launches", c.names, len(ranks), ranks[0].HostSide.Launches)
		}
	}
}

func TestXLAFilesWithOtherNamesAreAllRead(t *testing.T) {
	for names, form := range map[string]int{"profile.0 profile.1": 1, "host.xplane.pb export.json.gz": 2} {
		dir := t.TempDir()
		first, second, _ := strings.Cut(names, " ")
		must(t, testprofile.Forms()[1].Write(filepath.Join(dir, first), 10))
		must(t, testprofile.Forms()[form].Write(filepath.Join(dir, second), 10))
		job := open(t, dir)
		if said := strings.Join(job.Warnings(), " "); form == 1 && len(job.Ranks()) != 2 || strings.Contains(said, "seem to be one recording") != (form == 2) {
			t.Errorf("with %s, the ranks are %v and the warnings %q", second, job.Ranks(), said)
		}
	}
}

// loopScript makes the export of a loop of four 1 ms iterations. Each launches a hundred
// kernels of 10 us, as many of them inside its range as given. The last range is never closed.
func loopScript(inside int) string {
	return testprofile.NsightTables + fmt.Sprintf(`
INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel'), (2, 'gemm');
CREATE TEMP VIEW n AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 399) SELECT i, 1000000 + 10000 * i AS at FROM n;
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME SELECT at + 10, at + 20, 7, i + 1, 1 FROM n;
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL SELECT at + 100, at + 10100, 1, 1, i + 1, 0, 2, 1, 1, 1 FROM n;
INSERT INTO NVTX_EVENTS SELECT at, iif(i < 300, at + %d * 10000, NULL), 59, 7, 'iteration ' || (i / 100), NULL, NULL FROM n WHERE i %% 100 = 0;
`, inside)
}

func TestWorkAfterTheLastStepIsNoPartOfIt(t *testing.T) {
	for _, inside := range []int{100, 70} {
		path := filepath.Join(t.TempDir(), "loop.sqlite")
		must(t, testprofile.Database(path, loopScript(inside)))
		job := open(t, path)
		if got := job.StepTime(); got.Count != 3 || got.Min != time.Millisecond || got.Max != time.Millisecond || len(job.OneOffList()) > 0 {
			t.Errorf("with %d kernels in the range, the steps are %+v and the one-offs %v", inside, got, job.OneOffList())
		}
		if notes := strings.Join(job.Assumptions(), " "); !strings.Contains(notes, "is shown as step 3") || strings.Contains(notes, "less work") {
			t.Error(notes)
		}
	}
}

func TestAPauseBeforeLaterWorkIsNoStepsTime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "loop.sqlite")
	later := "UPDATE %s SET start = start + 200000, end = end + 200000 WHERE correlationId > 300;"
	must(t, testprofile.Database(path, loopScript(100)+fmt.Sprintf(later, "CUPTI_ACTIVITY_KIND_KERNEL")+fmt.Sprintf(later, "CUPTI_ACTIVITY_KIND_RUNTIME")))
	if got := open(t, path).StepTime(); got.Count != 3 || got.Max != time.Millisecond {
		t.Errorf("the steps are %+v", got)
	}
	if _, err := (Options{Options: analysis.Options{Steps: []int{3}}}).Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "only a part of step 3") {
		t.Errorf("choosing the later work gives %v", err)
	}
}

func TestATouchOfADeviceMakesNoRank(t *testing.T) {
	for process, want := range map[int]string{0: "works on device 1 but also touched device 0", 9 << 24: "1 device event of processes that ran next to no kernels"} {
		path := filepath.Join(t.TempDir(), "loop.sqlite")
		must(t, testprofile.Database(path, loopScript(100)+fmt.Sprintf("INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (5000, 7000, 0, 1, 0, %d, 2, 1, 1, 1);", process)))
		if job := open(t, path); len(job.Ranks()) != 1 || !strings.Contains(strings.Join(job.Warnings(), " "), want) {
			t.Errorf("the ranks are %v, and the warnings %q", job.Ranks(), job.Warnings())
		}
	}
}

func TestAnEmptyProfileIsNotPassedOver(t *testing.T) {
	dir := twoWorkers(t)
	must(t, os.WriteFile(filepath.Join(dir, "c.sqlite"), nil, 0o644))
	set, err := read(t, Options{}, dir)
	if must(t, err); len(set.Warnings) != 1 || !containsAll(set.Warnings[0], "c.sqlite|empty") {
		t.Errorf("the warnings are %q", set.Warnings)
	}
}

func TestProfilesThatAreRefused(t *testing.T) {
	other := &testprofile.Plane{Name: "/device:NEURON:0"}
	other.Line("Ops")("add", 1, 2)
	database := func(script string) string {
		path := filepath.Join(t.TempDir(), "made")
		must(t, testprofile.Database(path, script))
		content, err := os.ReadFile(path)
		must(t, err)
		return string(content)
	}
	for name, c := range map[string]struct{ content, want string }{
		"my run.nsys-rep":     {"NVIDIA Tegra Profiler Report 2024@6", "nsys export --type sqlite --include-blobs=true --output '|/my run.sqlite' '|/my run.nsys-rep'"},
		"empty.sqlite":        {database(testprofile.NsightTables), "no device events|--trace=cuda"},
		"game.sqlite":         {database(testprofile.NsightTables + "CREATE TABLE VULKAN_WORKLOAD (start); INSERT INTO VULKAN_WORKLOAD VALUES (1)"), "Vulkan|does not support"},
		"trace.rpd":           {database("CREATE TABLE rocpd_op (id)"), "older format of rpd"},
		"other.xplane.pb":     {string(testprofile.Space(other)), "NEURON|does not support"},
		"cpu.xplane.pb":       {string(testprofile.Space(&testprofile.Plane{Name: "/host:CPU"})), "no device events|block_until_ready"},
		"long.xplane.pb":      {"\x0a\xff\xff\xff\xff\x0f\x12\xff\xff\xff\xff\x07/device:", "over a limit|512 MiB"},
		"deep.trace.json":     {`{"traceEvents":[{"name":"process_name","args":{"name":"/host:CPU","x":` + strings.Repeat("[", 300), "over 200 levels"},
		"7_hip_api_trace.csv": {"Function,Thread_Id,Start_Timestamp,End_Timestamp\nhipFree,1,2,3\n", "kernel_trace.csv"},
		"7_kernel_trace.csv":  {"Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp\nAgent 1,add,3.42331E+14,3.42331E+14\n", "spreadsheet has rounded"},
		"mtia.json":           {`{"traceEvents":[{"ph":"X","cat":"mtia_ccp_events","name":"pe_exe","pid":0,"tid":1,"ts":5,"dur":1}]}`, "MTIA|does not support"},
	} {
		_, err := read(t, Options{}, filepath.Join(files{name: c.content}.write(t), name))
		if err == nil || !containsAll(err.Error(), name+"|"+c.want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, c.want)
		}
	}
}

func TestXLAHostsAreNumberedIntoTheirGroups(t *testing.T) {
	hosts := files{}
	for _, host := range []string{"w-10", "w-9"} {
		var planes []*testprofile.Plane
		for device := range 2 {
			plane := &testprofile.Plane{Name: fmt.Sprint("/device:TPU:", device)}
			plane.Line("XLA Ops")("%psum = f32[8]{0} all-reduce(f32[8]{0} %x), channel_id=1, replica_groups=[2,2]<=[2,2]T(1,0), use_global_device_ids=true", 10, 20)
			planes = append(planes, plane)
		}
		hosts[host+".xplane.pb"] = string(testprofile.Space(planes...))
	}
	dir, digests := hosts.write(t), t.TempDir()
	_, err := Digest(t.Context(), digests, []string{dir}, DigestOptions{})
	must(t, err)
	for _, source := range []string{dir, digests} {
		set, err := read(t, Options{}, source)
		must(t, err)
		var got []string
		for _, r := range set.Ranks {
			got = append(got, fmt.Sprint(r.Host, "/", r.Device.Index, r.Groups[0].Members))
		}
		if want := []string{"w-9/0 [0 2]", "w-9/1 [1 3]", "w-10/0 [0 2]", "w-10/1 [1 3]"}; !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", source, got, want)
		}
	}
}
