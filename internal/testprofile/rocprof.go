package testprofile

import (
	"errors"
	"fmt"
	"strings"
)

// RocpdTables makes one process's tables, with the columns that are read. Each @ is to be replaced by its suffix.
const RocpdTables = `
CREATE TABLE rocpd_string@ (id INTEGER PRIMARY KEY, string);
CREATE TABLE rocpd_info_node@ (hostname);
CREATE TABLE rocpd_info_process@ (pid, environment);
CREATE TABLE rocpd_info_agent@ (id, type, type_index, name, product_name, extdata);
CREATE TABLE rocpd_info_kernel_symbol@ (id INTEGER PRIMARY KEY, display_name);
CREATE TABLE rocpd_event@ (id INTEGER PRIMARY KEY, category_id, stack_id, extdata);
CREATE TABLE rocpd_region@ (tid, start, end, name_id, event_id);
CREATE TABLE rocpd_kernel_dispatch@ (agent_id, kernel_id, queue_id, start, end, event_id,
	workgroup_size_x, workgroup_size_y, workgroup_size_z, grid_size_x, grid_size_y, grid_size_z);
CREATE TABLE rocpd_memory_copy@ (start, end, name_id, src_agent_id, dst_agent_id, size, event_id);
INSERT INTO rocpd_info_agent@ VALUES (0, 'CPU', 0, 'EPYC', 'EPYC', '{}'), (1, 'GPU', 0, 'gfx942', 'AMD Instinct MI300X', '{"cu_count":304}');
`

func writeRocpd(path string, n int) error {
	script := RocpdTables + "INSERT INTO rocpd_string@ VALUES (1, 'HIP_RUNTIME_API_EXT'), (2, 'hipLaunchKernel'), (3, 'KERNEL_DISPATCH');"
	for i, name := range names {
		script += fmt.Sprintf("INSERT INTO rocpd_info_kernel_symbol@ VALUES (%d, '%s');", i, name)
	}
	return database(path, strings.ReplaceAll(script, "@", "_a"), n, map[string]func(kernel) []any{
		"rocpd_kernel_dispatch_a": func(k kernel) []any {
			return []any{1, k.name, k.stream, k.start, k.end, n + k.id, 256, 1, 1, 77824, 1, 1}
		},
		"rocpd_region_a":     func(k kernel) []any { return []any{7, k.launch, k.launch + 2000, 2, k.id} },
		"rocpd_event_a":      func(k kernel) []any { return []any{k.id, 1, k.id, "{}"} },
		"main.rocpd_event_a": func(k kernel) []any { return []any{n + k.id, 3, k.id, "{}"} },
	})
}

func comma(k kernel) string { return ","[:min(1, k.id-1)] }

func writeRocprofJSON(path string, n int) error {
	return writeText(path, func(printf func(string, ...any)) {
		printf(`{"rocprofiler-sdk-tool":[{"metadata":{"pid":7},"agents":[{"id":{"handle":9},"type":2,"product_name":"AMD Instinct MI300X"}],`)
		printf(`"strings":{"buffer_records":[{"kind":"HIP_RUNTIME_API","operations":["hipLaunchKernel"]}]},"kernel_symbols":[{"kernel_id":99}`)
		for i, name := range names {
			printf(`,{"kernel_id":%d,"formatted_kernel_name":%q}`, i, name)
		}
		const common = `%s{"size":184,"kind":0,"operation":0,"thread_id":7,"correlation_id":{"internal":%d,"external":0},"start_timestamp":%d,"end_timestamp":%d`
		printf(`],"buffer_records":{"kernel_dispatch":[`)
		for k := range loop(n) {
			printf(common+`,"dispatch_info":{"size":72,"agent_id":{"handle":9},"queue_id":{"handle":%d},"kernel_id":%d,"dispatch_id":%[2]d,"private_segment_size":0,`+
				`"group_segment_size":0,"workgroup_size":{"x":256,"y":1,"z":1},"grid_size":{"x":77824,"y":1,"z":1}},"stream_id":{"handle":0}}`, comma(k), k.id, k.start, k.end, k.stream, k.name)
		}
		printf(`],"hip_api":[`)
		for k := range loop(n) {
			printf(common+"}", comma(k), k.id, k.launch, k.launch+2000)
		}
		printf("]}}]}")
	})
}

func writeRocprofCSV(path string, n int) error {
	return errors.Join(writeText(path, func(printf func(string, ...any)) {
		printf(`"Kind","Agent_Id","Queue_Id","Thread_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp","Workgroup_Size_X","Grid_Size_X"` + "\n")
		for k := range loop(n) {
			printf(`"KERNEL_DISPATCH","Agent 1",%d,7,%q,%d,%d,%d,256,77824`+"\n", k.stream, names[k.name], k.id, k.start, k.end)
		}
	}), writeText(strings.TrimSuffix(path, "kernel_trace.csv")+"hip_api_trace.csv", func(printf func(string, ...any)) {
		printf(`"Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"` + "\n")
		for k := range loop(n) {
			printf(`"HIP_RUNTIME_API","hipLaunchKernel",7,7,%d,%d,%d`+"\n", k.id, k.launch, k.launch+2000)
		}
	}))
}
