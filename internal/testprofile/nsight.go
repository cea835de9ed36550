package testprofile

import "fmt"

// NsightTables makes the tables of an export, with the columns that are read.
const NsightTables = `
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, correlationId, globalPid, demangledName, gridX, gridY, gridZ);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId, streamId, correlationId, globalPid, bytes, copyKind, srcKind, dstKind);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
CREATE TABLE NVTX_EVENTS (start, end, eventType, globalTid, text, textId, binaryData);
CREATE TABLE NVTX_PAYLOAD_SCHEMA_ENTRIES (domainId, schemaId, type, name, offset);
CREATE TABLE TARGET_INFO_GPU (id, name, smCount);
CREATE TABLE TARGET_INFO_SYSTEM_ENV (name, value);
CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs);
CREATE TABLE META_DATA_CAPTURE (name, value);
`

// writeNsight gives each kernel a launch and one of PyTorch's ranges.
func writeNsight(path string, n int) error {
	const process, firstRange = 7 << 24, 100
	script := NsightTables + "INSERT INTO TARGET_INFO_GPU VALUES (0, 'NVIDIA H100 80GB HBM3', 132); INSERT INTO StringIds VALUES (99, 'cudaLaunchKernel_v7000');"
	for i, name := range names {
		script += fmt.Sprintf("INSERT INTO StringIds VALUES (%d, '%s');", i, name)
	}
	return database(path, script, n, map[string]func(kernel) []any{
		"CUPTI_ACTIVITY_KIND_KERNEL":  func(k kernel) []any { return []any{k.start, k.end, 0, k.stream, k.id, process, k.name, 132, 1, 1} },
		"CUPTI_ACTIVITY_KIND_RUNTIME": func(k kernel) []any { return []any{k.launch, k.launch + 2000, process + 7, k.id, 99} },
		"NVTX_EVENTS": func(k kernel) []any {
			return []any{k.launch - 1000, k.launch + 3000, 59, process + 7, nil, firstRange + k.id, nil}
		},
		"StringIds": func(k kernel) []any {
			return []any{firstRange + k.id, fmt.Sprintf("aten::op%d, seq = %d, op_id = %[2]d, sizes = [[4096, 4096], [4096, 4096]]", k.name, k.id)}
		},
	})
}
