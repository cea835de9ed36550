package ascend

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/trace"
)

func filesOf(contents map[string]string) *Files {
	var files Files
	for name, content := range contents {
		f := input.FromBytes("r/"+name, []byte(content))
		files[PartOf(f)] = f
	}
	return &files
}

func read(t *testing.T, contents map[string]string) *capture.Rank {
	t.Helper()
	r, err := Read(t.Context(), filesOf(contents), reader.Options{})
	if err == nil {
		err = r.Check()
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s:\n%s", what, diff)
	}
}

func before(s, mark string) string {
	s, _, _ = strings.Cut(s, mark)
	return s
}

// events gives each event as "name kind step".
func events(r *capture.Rank) (all []string) {
	for i := range r.Events.Len() {
		step := "-"
		if s := r.Events.Step[i]; s != capture.None {
			step = fmt.Sprint(r.Steps[s].Number)
		}
		all = append(all, fmt.Sprint(r.Name(i), " ", r.Events.Kind[i], " ", step))
	}
	return all
}

// The groups named group_name_0 and group_name_51 both have hashes that end in 612; that of group_name_19 ends in 128.
const (
	kernels = `Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us),Block Num,Input Shapes,Input Data Types,Input Formats,aicore_time(us),aic_total_cycles,aic_mac_time(us)
1,mm,MatMulV3,AI_CORE,100,10,20,"""8,4;4,2;""",DT_BF16;DT_BF16;DT_UNDEFINED,ND;FRACTAL_NZ;NULL,10,300000,7.5
1,hcom_allReduce__612_0_1,hcom_allReduce_,COMMUNICATION,110,10,0
1,hcom_allReduce_AivKernel,hcom_allReduce_,COMMUNICATION,110,10,0
1,hcom_allReduce__612_0_1,hcom_allReduce_,COMMUNICATION,130,10,0
1,allreduceAicpuKernel,allreduceAicpuKernel,AI_CPU,130,10,0
2,aclnnAllGatherMatmul_AllGatherMatmul,AllGatherMatmul,MIX_AIC,200,50,20
2,AllGatherMatmulAicpu,AllGatherMatmulAicpu,AI_CPU,201,48,0
2,AllGatherMatmulAicpu_128_0_1,AllGatherMatmulAicpu,COMMUNICATION,202,46,0
2,hcom_send__128_1_1,hcom_send_,COMMUNICATION,260,5,0
,late,N/A,N/A,300,5,0
`
	metadata = `{"distributed_args": "{\"pipeline_model_parallel_size\": 3, \"rank\": \"2\", \"world_size\": 6}", "parallel_group_info": {
		"group_name_0": {"group_name": "default_group", "global_ranks": [0, 1, 2, 3, 4, 5]},
		"group_name_51": {"group_name": "dp", "global_ranks": [2, 3]},
		"group_name_19": {"group_name": "pp", "global_ranks": [0, 2, 4]},}}`
	matrix = `{"step2": {"p2p": {"send-top1@3985310405473756128": {"1-1": {"Op Name": "hcom_send__128_1_1"}, "1-2": {"Op Name": "hcom_send__128_1_1"}}}}}`
	steps  = "Step,Computing,Communication(Not Overlapped),Overlapped,Free\n2,50,5,46,10\n1,10,20,0,10\nTotal,60,25,46,20\n,60,25,46,20\n"
	view   = `[{"ph":"X","cat":"cpu_op","name":"ProfilerStep#4","ts":"10","dur":100},
		{"ph":"X","cat":"cpu_op","name":"enumerate(DataLoader)#_Iter.__next__","ts":"11","dur":2},
		{"ph":"X","cat":"cpu_op","name":"DistributedDataParallel.forward","ts":"15","dur":10},
		{"ph":"X","cat":"cpu_op","name":"autograd::engine::evaluate_function: CheckpointFunctionBackward","ts":"30","dur":20},
		{"ph":"X","cat":"cpu_op","name":"autograd::engine::evaluate_function: MmBackward0","ts":"40","dur":5},
		{"ph":"s","cat":"async_npu","id":1,"ts":"16"},{"ph":"f","cat":"async_npu","id":1,"ts":"120"},
		{"ph":"s","cat":"async_npu","id":2,"ts":"31"},{"ph":"f","cat":"async_npu","id":2,"ts":"130"},
		{"ph":"s","cat":"async_npu","id":3,"ts":"41"},{"ph":"f","cat":"async_npu","id":3,"ts":"140.001"},
		{"ph":"X","name":"MEMCPY_ASYNC","ts":"115","dur":8,"args":{"Task Type":"PCIE_DMA_SQE"}},
		{"ph":"X","name":"a","ts":"120","dur":1,"args":{"Task Type":"AI_CORE"}},
		{"ph":"X","name":"b","ts":"130","dur":1,"args":{"Task Type":"AI_CORE"}},
		{"ph":"X","name":"Notify Wait","ts":"140","dur":1,"args":{"Task Type":"Notify Wait"}},
		{"ph":"X","name":"hcom_allGather__001_0_1","ts":"140","dur":1,"args":{"count":10,"data_type":"BFP16","rank_size":4}},
		{"ph":"X","name":"Computing","ts":"120","dur":1}`
)

var communication = fmt.Sprintf(`{"step1": {"collective": {
	"hcom_allReduce__612_0_1@%s": {"Communication Time Info": {"Start Timestamp(us)": 130.25, "Elapse Time(ms)": 0.01, "Wait Time Ratio": NaN},
		"Communication Bandwidth Info": {"HCCS": {"Transit Size(MB)": 2}, "SDMA": {"Transit Size(MB)": 2}, "RDMA": {"Transit Size(MB)": 1}}},
	"hcom_allReduce__612_0_1@%s": {"Communication Time Info": {"Start Timestamp(us)": 110, "Elapse Time(ms)": 0.01}},
	"Total Op Info": {"Communication Time Info": {"Elapse Time(ms)": 0.02}}}}}`, hashOf("group_name_51"), hashOf("group_name_0"))

func TestTextOutput(t *testing.T) {
	r := read(t, map[string]string{"kernel_details.csv": kernels, "profiler_metadata.json": metadata, "communication.json": communication, "communication_matrix.json": matrix})
	same(t, "hash", hashOf("group_name_19"), "3985310405473756128")
	same(t, "events", events(r), []string{
		"mm compute 1", "hcom_allReduce__612_0_1 communication 1", "hcom_allReduce__612_0_1 communication 1",
		"aclnnAllGatherMatmul_AllGatherMatmul compute 2", "AllGatherMatmulAicpu_128_0_1 communication 2", "hcom_send__128_1_1 communication 2", "late compute -",
	})
	same(t, "rank", []any{r.ID, r.World, *r.Declared, r.Device.Units, r.Device.ClockMHz, r.Warnings}, []any{2, 6, capture.Declared{PP: 3}, 20, 1500.0, []string(nil)})
	same(t, "shapes", []any{r.Op(0).Shapes(), r.Op(0).Inputs[1].Format, len(r.Op(0).Inputs), int(r.Details.At(0).Pipes.CubeMatrix)}, []any{"bf16[8,4] bf16[4,2]", "FRACTAL_NZ", 3, 7500})
	group := func(event int) string { return r.Groups[r.Comm(event).Group].Description }
	same(t, "groups", []string{group(1), group(2), group(3), group(4)}, []string{"default_group", "dp", "pp", "pp"})
	same(t, "size and peer", []int64{r.Comm(1).In, r.Comm(2).In, int64(r.Comm(5).Peer)}, []int64{capture.None, 3e6, 4})
	same(t, "mc2", []any{r.Comm(2).Fused, r.Comm(3).Fused, r.Comm(4).Fused, r.Comm(4).Collective}, []any{false, true, true, trace.AllGather})
}

func TestGroupsThatEndAlikeAreNotGuessed(t *testing.T) {
	r := read(t, map[string]string{"kernel_details.csv": kernels, "profiler_metadata.json": metadata})
	if r.Comm(1).Group != capture.None || len(r.Warnings) != 1 {
		t.Errorf("group %d, warnings %q", r.Comm(1).Group, r.Warnings)
	}
}

func TestRanksLearnGroupsFromEachOther(t *testing.T) {
	knows := read(t, map[string]string{"kernel_details.csv": kernels, "profiler_metadata.json": metadata})
	bare := read(t, map[string]string{"kernel_details.csv": kernels, "profiler_info_4.json": "{}"})
	Reader{}.Reconcile([]*capture.Rank{knows, bare})
	same(t, "groups", []string{bare.Groups[bare.Comm(1).Group].Name, bare.Groups[bare.Comm(5).Group].Name}, []string{"group_name_0", "group_name_19"})
}

func TestSummaryStandsInForKernels(t *testing.T) {
	rounded := "Name,Start Time(us),Duration(us)\n" + strings.Repeat("a,1764246877073570,1.5\n", 5)
	r := read(t, map[string]string{"kernel_details.csv": rounded, "step_trace_time.csv": steps, "communication.json": communication})
	same(t, "summary", r.Summary, []capture.StepSummary{
		{Step: 0, Split: trace.Split{Total: 40_000, Computing: 10_000, Communication: 20_000, Free: 10_000}},
		{Step: 1, Split: trace.Split{Total: 65_000, Computing: 50_000, Communication: 5_000, Free: 10_000, Overlapped: 46_000}},
	})
	if r.Events.Len() != 2 || !strings.Contains(r.Warnings[0], "lost precision") {
		t.Errorf("%d events, warnings %q", r.Events.Len(), r.Warnings)
	}
}

func TestLostKernelsAreNoticed(t *testing.T) {
	r := read(t, map[string]string{"kernel_details.csv": before(kernels, "2,aclnn"), "step_trace_time.csv": steps})
	if !strings.Contains(strings.Join(r.Warnings, ""), "some kernels are missing") {
		t.Errorf("warnings are %q", r.Warnings)
	}
}

func TestTimelineAlone(t *testing.T) {
	for _, ending := range []string{"]", ",\n"} {
		r := read(t, map[string]string{"trace_view.json": view + ending})
		same(t, "events", events(r), []string{"a compute 4", "MEMCPY_ASYNC copy -", "b compute 4", "hcom_allGather__001_0_1 communication 4"})
		same(t, "phases", r.Events.Phase, []trace.Phase{trace.Forward, trace.UnknownPhase, trace.Recompute, trace.Backward})
		same(t, "rest", []any{int(r.Events.Dur[1]), r.Comm(3).In, r.Comm(3).Out, r.Scopes[r.Events.Scope[0]].Name, len(r.Loading), len(r.Warnings)},
			[]any{3000, int64(20), int64(80), "DistributedDataParallel.forward", 1, 0})
	}
	if r := read(t, map[string]string{"trace_view.json": before(view, "Notify")}); len(r.Warnings) != 1 {
		t.Errorf("a timeline cut short has warnings %q", r.Warnings)
	}
}

func TestPhasesFromKernelsAlone(t *testing.T) {
	for names, want := range map[string]string{
		"Norm MatMul Norm Loss NormGrad MatMul NormGrad Mul ApplyAdamW": "f f f u b b b u o",
		"Norm MatMul Norm NormGrad":                                     "u u u b", // recomputation looks like the forward pass
	} {
		text := "Name,Start Time(us),Duration(us)\n"
		for i, name := range strings.Fields(names) {
			text += fmt.Sprintf("%s,%d,1\n", name, i+1)
		}
		var got []string
		for _, phase := range read(t, map[string]string{"kernel_details.csv": text}).Events.Phase {
			got = append(got, phase.String()[:1])
		}
		same(t, names, strings.Join(got, " "), want)
	}
}

// smallDatabase has the newest spellings, few of the tables, and a write-ahead header.
func smallDatabase(t testing.TB) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "a.db")
	db, err := sql.Open("sqlite", name)
	if err != nil {
		t.Fatal(err)
	}
	_, err = db.ExecContext(t.Context(), `PRAGMA page_size = 512; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
		CREATE TABLE STRING_IDS (id, value); INSERT INTO STRING_IDS VALUES (1, 'mm'), (2, 'MatMulV2'), (3, 'AI_CORE'), (4, '"8,4;4,2"'),
			(5, 'FLOAT;FLOAT'), (6, 'hcom_receive__128_0_1'), (7, 'group_name_19'), (8, 'aic_mac_time');
		CREATE TABLE COMPUTE_TASK_INFO (name, globalTaskId, blockNum, taskType, opType, inputShapes, inputDataTypes); INSERT INTO COMPUTE_TASK_INFO VALUES (1, 1, 24, 3, 2, 4, 5);
		CREATE TABLE TASK (startNs, endNs, globalTaskId); INSERT INTO TASK VALUES (100, 200, 1), (700, 800, 1), (NULL, 5, 1);
		CREATE TABLE TASK_PMU_INFO (globalTaskId, name, value); INSERT INTO TASK_PMU_INFO VALUES (1, 8, 60.4);
		CREATE TABLE COMMUNICATION_OP (opName, startNs, endNs, groupName, opId, count, dataType); INSERT INTO COMMUNICATION_OP VALUES (6, 300, 400, 7, 1, 10, 11);
		CREATE TABLE COMMUNICATION_TASK_INFO (opId, globalTaskId, srcRank, dstRank); INSERT INTO COMMUNICATION_TASK_INFO VALUES (1, 9, 1, 0), (1, 9, 1, 4294967295);
		CREATE TABLE ENUM_HCCL_DATA_TYPE (id, name); INSERT INTO ENUM_HCCL_DATA_TYPE VALUES (11, 'BFP16');
		CREATE TABLE STEP_TIME (id, startNs, endNs); INSERT INTO STEP_TIME VALUES (3, 50, 500), (4, 500, 900);
		CREATE TABLE RANK_DEVICE_MAP (rankId, deviceId); INSERT INTO RANK_DEVICE_MAP VALUES (2, 5);
		CREATE TABLE META_DATA (name, value); INSERT INTO META_DATA VALUES ('parallel_group_info', '{"group_name_19": {"group_name": "pp", "global_ranks": [0, 2, 4]}}');
		CREATE VIEW PYTORCH_API AS WITH RECURSIVE n(name) AS (SELECT 1 UNION ALL SELECT name FROM n) SELECT name FROM n`)
	_ = db.Close()
	data, readErr := os.ReadFile(name)
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	return string(data)
}

func TestDatabase(t *testing.T) {
	data := smallDatabase(t)
	r := read(t, map[string]string{"ascend_pytorch_profiler.db": data})
	same(t, "events", events(r), []string{"mm compute 3", "hcom_receive__128_0_1 communication 3", "mm compute 4"})
	c := r.Comm(1)
	same(t, "facts", []any{r.ID, r.Device.Units, r.Op(0).Shapes(), int(r.Details.At(0).Pipes.CubeMatrix), c.Collective, c.In, c.Peer, len(r.Warnings)},
		[]any{2, 24, "fp32[8,4] fp32[4,2]", 60, trace.Recv, int64(20), int32(0), 1})
	if _, err := Read(t.Context(), filesOf(map[string]string{"ascend_pytorch_profiler.db": data[:len(data)/2]}), reader.Options{}); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("half a database gives %v", err)
	}
}

func fuzzFile(t *testing.T, contents map[string]string) {
	t.Helper()
	if r, err := Read(t.Context(), filesOf(contents), reader.Options{}); err == nil {
		if err := r.Check(); err != nil {
			t.Error(err)
		}
		Reader{}.Reconcile([]*capture.Rank{r})
	}
}

func FuzzText(f *testing.F) {
	names := []string{"kernel_details.csv", "profiler_metadata.json", "communication.json", "communication_matrix.json", "step_trace_time.csv", "trace_view.json", "profiler_info.json", "memory_record.csv"}
	seeds := []string{kernels, metadata, communication, matrix, steps, view + "]", `{"rank_id": "1"}`, "Component,Total Allocated(MB),Total Reserved(MB)\nPTA,1.5,2\n"}
	for i, seed := range seeds {
		f.Add(uint8(i), uint8(0), seed)
		f.Add(uint8(i), uint8(1), seed)
	}
	f.Fuzz(func(t *testing.T, which, absent uint8, content string) {
		contents := map[string]string{}
		for i, name := range names {
			if absent&(1<<i) == 0 {
				contents[name] = seeds[i]
			}
		}
		contents[names[int(which)%len(names)]] = content
		fuzzFile(t, contents)
	})
}

func FuzzDatabase(f *testing.F) {
	f.Add(smallDatabase(f))
	f.Fuzz(func(t *testing.T, content string) {
		fuzzFile(t, map[string]string{"ascend_pytorch_profiler.db": content, "analysis.db": content})
	})
}
