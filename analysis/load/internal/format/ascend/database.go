package ascend

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
	"github.com/rankbook/rankbook/analysis/load/internal/sqlite"
)

// profile reads ascend_pytorch_profiler_N.db. Tables are joined here and not in
// SQL, since most have no index and one pass over each is all that it takes.
type profile struct {
	*record
	db      *sqlite.DB
	alone   bool // no other file gave the kernels
	strings map[int64]string
	// starts gives the device's start of each piece of work, by the id that connects it to its launch.
	starts map[int64][]time.Duration
}

func (rec *record) openDatabase(ctx context.Context, f *input.File) (*sqlite.DB, error) {
	db, err := sqlite.Open(ctx, f)
	if err == nil {
		rec.rank.Warnings = append(rec.rank.Warnings, db.Warnings...)
	}
	return db, err
}

func (rec *record) readDatabase(ctx context.Context, f *input.File) error {
	db, err := rec.openDatabase(ctx, f)
	if err != nil {
		return err
	}
	p := &profile{record: rec, db: db, alone: !rec.hasKernels, strings: map[int64]string{}, starts: map[int64][]time.Duration{}}
	if p.alone {
		rec.dropTasks()
	}
	var id int64
	var value string
	db.Scan("STRING_IDS", "", func() {
		if value != "N/A" {
			p.strings[id] = value
		}
	}, sqlite.Col("id", &id), sqlite.Col("value", &value))
	p.readFacts(f.Name)
	p.readMemory()
	devices := p.readTasks()
	p.readOperations()
	h := p.readHost()
	if err := db.Close(); err != nil {
		rec.copies = nil
		return err
	}
	if len(devices) > 1 && p.alone {
		return fmt.Errorf("it holds kernels of devices %d and %d, and a rank is one device; profile one device in each process", devices[0], devices[1])
	}
	rec.applyHost(h)
	return nil
}

func (p *profile) readFacts(file string) {
	r, db := &p.rank, p.db
	var name, value string
	var a, b, c int64
	db.Scan("META_DATA", "", func() {
		var err error
		switch name {
		case "distributed_args":
			err = p.declare([]byte(value))
		case "parallel_group_info":
			var groups map[string]groupInfo
			if err = json.Unmarshal([]byte(value), &groups, lenient); err == nil {
				p.addGroups(groups)
			}
		case "rankbook_synthetic":
			r.Synthetic = strings.EqualFold(value, "true")
		}
		if err != nil {
			p.warnf("%s: its %s is damaged, and is left out", file, name)
		}
	}, sqlite.Col("name", &name), sqlite.Col("value", &value))
	db.Scan("RANK_DEVICE_MAP", "LIMIT 1", func() { p.setRank(int(min(a, math.MaxInt32))) }, sqlite.Col("rankId", &a))
	db.Scan("NPU_INFO", "LIMIT 1", func() { r.Device.Name = name }, sqlite.Col("name", &name))
	db.Scan("HOST_INFO", "LIMIT 1", func() { r.Host = name }, sqlite.Col("hostName", &name))
	db.Scan("AICORE_FREQ", "", func() { p.statedClock = max(p.statedClock, float64(a)) }, sqlite.Col("freq", &a))
	db.Scan("STEP_TIME", "", func() {
		if a >= 0 && a <= math.MaxInt32 && possible(time.Duration(b), time.Duration(c-b)) {
			p.hostSteps[int(a)] = capture.Span{Start: time.Duration(b), End: time.Duration(c)}
		}
	}, sqlite.Col("id", &a), sqlite.Col("startNs", &b), sqlite.Col("endNs", &c))
}

// readKernelInfo returns what is known of each kernel besides its times, by its task's id.
func (p *profile) readKernelInfo() map[int64]*kernel {
	kernels := map[int64]*kernel{}
	var id, name, core, opType, blocks int64
	var in, out [3]int64
	p.db.Scan("COMPUTE_TASK_INFO", "", func() {
		s := p.strings
		k := &kernel{name: s[name], step: noStep}
		k.operands = operands{s[opType], tensors{s[in[0]], s[in[1]], s[in[2]]}, tensors{s[out[0]], s[out[1]], s[out[2]]}}
		k.core, k.blocks = s[core], int32(min(max(0, blocks), math.MaxInt32))
		kernels[id] = k
	}, sqlite.Col("globalTaskId", &id), sqlite.Col("name", &name), sqlite.Col("taskType", &core), sqlite.Col("opType", &opType), sqlite.Col("blockDim|blockNum", &blocks),
		sqlite.Col("inputShapes", &in[0]), sqlite.Col("inputDataTypes", &in[1]), sqlite.Col("inputFormats", &in[2]),
		sqlite.Col("outputShapes", &out[0]), sqlite.Col("outputDataTypes", &out[1]), sqlite.Col("outputFormats", &out[2]))

	setters := map[string]func(*kernel, float64){
		"aic_total_cycles": func(k *kernel, v float64) { k.cubeCycles = v },
		"aiv_total_cycles": func(k *kernel, v float64) { k.vectorCycles = v },
	}
	for _, counter := range pipeCounters {
		setters[counter.name] = func(k *kernel, v float64) { *counter.field(&k.pipes) = time.Duration(math.Round(min(v, 1e15))) }
	}
	var wanted []string
	for _, id := range slices.Sorted(maps.Keys(p.strings)) {
		if setters[p.strings[id]] != nil {
			wanted = append(wanted, strconv.FormatInt(id, 10))
		}
	}
	if p.db.Has("TASK_PMU_INFO", "name") {
		var value float64
		p.db.Scan("TASK_PMU_INFO", "WHERE name IN ("+strings.Join(wanted, ",")+")", func() {
			if k, set := kernels[id], setters[p.strings[name]]; k != nil && set != nil && value > 0 {
				set(k, value)
			}
		}, sqlite.Col("globalTaskId", &id), sqlite.Col("name", &name), sqlite.Col("value", &value))
	}
	return kernels
}

// readTasks reads the kernels and the copies, and returns the devices on which kernels ran.
func (p *profile) readTasks() (devices []int64) {
	var kernels map[int64]*kernel
	if p.alone {
		kernels = p.readKernelInfo()
	}
	var id, start, end, stream, device, connection, taskType int64
	inCommunication := map[int64]bool{}
	p.db.Scan("COMMUNICATION_TASK_INFO", "", func() { inCommunication[id] = true }, sqlite.Col("globalTaskId", &id))
	p.db.Scan("TASK", "", func() {
		k, isKernel := kernel{}, kernels[id] != nil
		if isKernel {
			k = *kernels[id]
		} else if inCommunication[id] {
			return
		}
		k.start, k.dur, k.stream = time.Duration(start), time.Duration(end-start), int32(min(max(0, stream), math.MaxInt32))
		p.starts[connection] = append(p.starts[connection], k.start)
		if !isKernel {
			if k.name = p.strings[taskType]; k.name == "MEMCPY_ASYNC" {
				p.addCopy(&k)
			}
			return
		}
		// An operation that runs on the vector cores is listed with the others as well.
		if _, named := parseOperation(k.name); named || k.core == "HCCL" || k.core == "COMMUNICATION" || strings.HasPrefix(k.name, "hcom_") {
			return
		}
		if p.addKernel(&k) != nil && len(devices) < 2 && !slices.Contains(devices, device) {
			devices = append(devices, device)
			p.rank.Device.Index = int(max(capture.None, min(device, math.MaxInt32)))
		}
	}, sqlite.Col("globalTaskId", &id), sqlite.Col("startNs", &start), sqlite.Col("endNs", &end), sqlite.Col("streamId", &stream),
		sqlite.Col("deviceId", &device), sqlite.Col("connectionId", &connection), sqlite.Col("taskType", &taskType))
	return devices
}

func (p *profile) readOperations() {
	var id, name, start, end, connection, group, dtype, count, size int64
	var spelt string
	types := map[int64]string{}
	p.db.Scan("ENUM_HCCL_DATA_TYPE", "", func() { types[id] = spelt }, sqlite.Col("id", &id), sqlite.Col("name", &spelt))
	byID := map[int64]*operation{}
	add := p.alone || len(p.operations()) == 0
	p.db.Scan("COMMUNICATION_OP", "", func() {
		k := kernel{name: p.strings[name], start: time.Duration(start), dur: time.Duration(end - start), step: noStep}
		if op := p.operation(&k, add); op != nil {
			op.communicator, op.count, op.dataType = p.strings[group], count, dataType(types[dtype])
			op.groupSize = int(min(max(0, size), input.MaxRanks))
			byID[id], p.starts[connection] = op, append(p.starts[connection], k.start)
		}
	}, sqlite.Col("opId", &id), sqlite.Col("opName", &name), sqlite.Col("startNs", &start), sqlite.Col("endNs", &end), sqlite.Col("connectionId", &connection),
		sqlite.Col("groupName", &group), sqlite.Col("dataType", &dtype), sqlite.Col("count", &count), sqlite.Col("rankSize", &size))
	var from, to int64
	p.db.Scan("COMMUNICATION_TASK_INFO", "", func() {
		if op := byID[id]; op != nil && min(from, to) >= 0 && max(from, to) < input.MaxRanks {
			op.link(int(from), int(to))
			op.groupSize = max(op.groupSize, int(max(from, to))+1)
		}
	}, sqlite.Col("opId", &id), sqlite.Col("srcRank", &from), sqlite.Col("dstRank", &to))
}

func (p *profile) readHost() *host {
	var id, connection, name, start, end, sequence, kind, thread int64
	connections := map[int64][]int64{}
	p.db.Scan("CONNECTION_IDS", "", func() {
		if p.starts[connection] != nil {
			connections[id] = append(connections[id], connection)
		}
	}, sqlite.Col("id", &id), sqlite.Col("connectionId", &connection))
	// The task queue's calls and Python's frames number their connections apart, and may collide.
	const operator, queue, frame = 50001, 50002, 50003
	h := newHost()
	p.db.Scan("PYTORCH_API", "", func() {
		if kind == frame {
			h.addFrame(thread, p.strings[name], time.Duration(start), time.Duration(end))
		}
		if kind == queue {
			h.addCall(thread, p.strings[name], time.Duration(start), time.Duration(end))
		}
		if kind != operator && kind != -1 {
			return
		}
		h.add(thread, p.strings[name], time.Duration(start), time.Duration(end), int(sequence))
		for _, c := range connections[id] {
			for _, device := range p.starts[c] {
				if possible(time.Duration(start), 0) && possible(device, 0) {
					h.launches = append(h.launches, launch{device, time.Duration(start), thread})
				}
			}
			delete(p.starts, c)
		}
	}, sqlite.Col("connectionId", &id), sqlite.Col("name", &name), sqlite.Col("startNs", &start), sqlite.Col("endNs", &end),
		sqlite.Col("sequenceNumber", &sequence), sqlite.Col("type", &kind), sqlite.Col("globalTid", &thread))
	span := []sqlite.Field{sqlite.Col("startNs", &start), sqlite.Col("endNs", &end), sqlite.Col("globalTid", &thread)}
	p.db.Scan("CANN_API", "", func() {
		h.addCall(thread, p.strings[name], time.Duration(start), time.Duration(end))
	}, append(span, sqlite.Col("name", &name))...)
	p.db.Scan("GC_RECORD", "", func() { h.addFrame(thread, collecting, time.Duration(start), time.Duration(end)) }, span...)
	return h
}

// readAnalysis takes from analysis.db what the text files did not give.
func (rec *record) readAnalysis(ctx context.Context, f *input.File) error {
	if len(rec.summary) > 0 && rec.listed {
		return nil
	}
	db, err := rec.openDatabase(ctx, f)
	if err != nil {
		return err
	}
	var step, name, hash, link string
	if len(rec.summary) == 0 && db.Has("StepTraceTime", "computing", "communication_not_overlapped", "overlapped", "free") {
		var us [4]float64
		db.Scan("StepTraceTime", "", func() {
			var times [4]time.Duration
			for i, v := range us {
				times[i] = time.Duration(math.Round(min(max(v, -1e15), 1e15) * 1e3))
			}
			if rec.addSummary(stepNumber(step), times) != nil {
				rec.impossible++
			}
		}, sqlite.Col("step", &step), sqlite.Col("computing", &us[0]), sqlite.Col("communication_not_overlapped", &us[1]), sqlite.Col("overlapped", &us[2]), sqlite.Col("free", &us[3]))
	}
	if rec.listed {
		return db.Close()
	}
	var size, start, elapsed float64
	moved := map[[4]string]float64{} // each packet size's row repeats the total
	db.Scan("CommAnalyzerBandwidth", "", func() { moved[[4]string{step, name, hash, link}] = size },
		sqlite.Col("step", &step), sqlite.Col("hccl_op_name", &name), sqlite.Col("group_name", &hash), sqlite.Col("transport_type", &link), sqlite.Col("transit_size", &size))
	var all []listed
	db.Scan("CommAnalyzerTime", "", func() {
		at, _ := sheet.ParseMicros(strconv.FormatFloat(start, 'f', 3, 64)) // zero is set aside as impossible
		bytes := megabytes(moved[[4]string{step, name, hash, "SDMA"}] + moved[[4]string{step, name, hash, "RDMA"}])
		if !strings.EqualFold(name, "Total Op Info") {
			all = append(all, listed{stepNumber(step), name, hash, at, milliseconds(elapsed), bytes})
		}
	}, sqlite.Col("step", &step), sqlite.Col("hccl_op_name", &name), sqlite.Col("group_name", &hash), sqlite.Col("start_timestamp", &start), sqlite.Col("elapse_time", &elapsed))
	if db.Err() == nil {
		rec.addListed(all)
	}
	var from, to int64
	db.Scan("CommAnalyzerMatrix", "", func() {
		rec.addLink(hash, name, int(min(from, math.MaxInt32)), int(min(to, math.MaxInt32)))
	},
		sqlite.Col("op_name", &name), sqlite.Col("group_name", &hash), sqlite.Col("src_rank", &from), sqlite.Col("dst_rank", &to))
	return db.Close()
}
