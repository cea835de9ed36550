package rocprof

import (
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Both forms hold a kernel launched under a range, and a copy to the host, on the second GPU.
const (
	jsonForm = `{"rocprofiler-sdk-tool":[{"agents":[{"id":{"handle":5},"type":1},{"id":{"handle":6},"type":2,"logical_node_type_id":1,"name":"gfx942","gfx_target_version":90402}],
"strings":{"buffer_records":[{"kind":"HIP_RUNTIME_API","operations":["hipLaunchKernel"]},{"kind":"MARKER_CORE_RANGE_API","operations":["roctxThreadRangeA"]},
{"kind":"MEMORY_COPY","operations":["MEMORY_COPY_DEVICE_TO_HOST"]}],"marker_api":[{"key":1,"value":"forward"}]},"kernel_symbols":[{"kernel_id":3,"formatted_kernel_name":"add<int, 2>"}],
"buffer_records":{"kernel_dispatch":[{"correlation_id":{"internal":2},"start_timestamp":100,"end_timestamp":200,"dispatch_info":{"agent_id":{"handle":6},"kernel_id":3}}],
"hip_api":[{"correlation_id":{"internal":2},"start_timestamp":20,"end_timestamp":30}],"marker_api":[{"kind":1,"correlation_id":{"internal":1},"start_timestamp":10,"end_timestamp":40}],
"memory_copy":[{"kind":2,"start_timestamp":300,"end_timestamp":400,"src_agent_id":{"handle":6},"dst_agent_id":{"handle":5}}]}}]}`

	// Its files are divided by bars.
	csvForm = `Agent_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp
Agent 2,"add<int, 2>",2,100,200
|Direction,Source_Agent_Id,Destination_Agent_Id,Start_Timestamp,End_Timestamp
MEMORY_COPY_DEVICE_TO_HOST,Agent 2,Agent 0,300,400
|Domain,Function,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp
HIP_RUNTIME_API,hipLaunchKernel,7,2,20,30
MARKER_CORE_RANGE_API,forward,7,1,10,40
|Logical_Node_Id,Agent_Type,Name,Gfx_Target_Version
0,CPU,EPYC,0
1,GPU,gfx90a,90010
2,GPU,gfx942,90402
`
)

func readText(t *testing.T, content string) ([]*capture.Rank, error) {
	var files []reader.Claim
	if strings.HasPrefix(content, "{") {
		files = []reader.Claim{{File: input.FromBytes("7_results.json", []byte(content)), Role: document}}
	} else {
		for i, table := range strings.SplitN(content, "|", 4) {
			files = append(files, reader.Claim{File: input.FromBytes("7.csv", []byte(table)), Role: kernelTable + i})
		}
	}
	return read(t.Context(), files, reader.Options{})
}

func TestAgentsRangesAndCopies(t *testing.T) {
	for _, form := range []string{jsonForm, csvForm} {
		ranks, err := readText(t, form)
		if err != nil {
			t.Fatal(err)
		}
		r := ranks[0]
		if want := (capture.Device{Name: "gfx942", Index: 1, Major: 9, Minor: 4}); len(ranks) != 1 || r.Device != want || len(r.Warnings) > 0 {
			t.Errorf("%d ranks, the first on %+v with the warnings %q", len(ranks), r.Device, r.Warnings)
		}
		if e := &r.Events; r.Name(0) != "add<int, 2>" || e.Launch[0] != 20 || r.Scopes[e.Scope[0]].Name != "forward" || e.Kind[1] != trace.Copy || e.Dur[1] != 100 {
			t.Errorf("the events are %+v", e)
		}
	}
}

func TestTablesFromASpreadsheet(t *testing.T) {
	const table = "KIND,AGENT ID,KERNEL NAME,START TIMESTAMP,END TIMESTAMP\nKERNEL_DISPATCH,Agent 1,sum,1000100,1000200\n"
	if c, ok := (Reader{}).Claim(input.FromBytes("a.csv", nil), []byte(table)); !ok || c.Role != kernelTable {
		t.Error("a retyped header is not recognised")
	}
	for _, c := range []struct {
		row              string
		events, warnings int // no events: refused
	}{
		{"Total,,,2000400,2000600", 1, 0},
		{"KERNEL_DISPATCH,,add,1000300,1000400", 1, 1},
		{"KERNEL_DISPATCH,Agent 1,add,1.000301E+06,1.000401E+06", 2, 0},
		{"KERNEL_DISPATCH,Agent 1,add,1.001e+06,1.002e+06", 0, 0},
		{"KERNEL_DISPATCH,Agent 1,add,1000300,1.002E+06", 0, 0},
	} {
		ranks, err := readText(t, table+c.row+"\n")
		if err != nil {
			if c.events > 0 || !strings.Contains(err.Error(), "rounded") {
				t.Errorf("%s: %v", c.row, err)
			}
		} else if r := ranks[0]; len(ranks) != 1 || r.Events.Len() != c.events || len(r.Warnings) != c.warnings {
			t.Errorf("%s: %d ranks, the first with %d events and the warnings %q", c.row, len(ranks), r.Events.Len(), r.Warnings)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(jsonForm)
	f.Add(csvForm)
	f.Fuzz(func(t *testing.T, content string) {
		ranks, _ := readText(t, content)
		for _, r := range ranks {
			if err := r.Check(); err != nil {
				t.Fatal(err)
			}
		}
	})
}
