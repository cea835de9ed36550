package synth

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

func (j *Job) ascendFiles(rank int) []file {
	s := j.schedule
	dir := fmt.Sprintf("synthetic_rank%d_ascend_pt/", rank)
	output := dir + "ASCEND_PROFILER_OUTPUT/"
	streamed := func(write func(*ascendWriter, context.Context) error) func(context.Context, io.Writer) error {
		return func(ctx context.Context, w io.Writer) error {
			t, ctx := newText(ctx, w)
			return t.finish(write(&ascendWriter{text: t, job: j, s: s, rank: rank, origin: epoch + s.clock(rank), npu: rank % s.cfg.DevicesPerNode}, ctx))
		}
	}
	files := []file{
		{dir + fmt.Sprintf("profiler_info_%d.json", rank), streamed((*ascendWriter).info)},
		{dir + "profiler_metadata.json", streamed((*ascendWriter).metadata)},
		{output + "kernel_details.csv", streamed((*ascendWriter).kernels)},
		{output + "step_trace_time.csv", streamed((*ascendWriter).summary)},
	}
	if !s.cfg.Omit.Shapes {
		files = append(files, file{output + "communication.json", streamed((*ascendWriter).communication)})
	}
	if !s.cfg.Omit.Memory {
		files = append(files, file{output + "memory_record.csv", streamed((*ascendWriter).memory)})
	}
	return files
}

// An ascendWriter writes one of a rank's files.
type ascendWriter struct {
	*text
	job       *Job
	s         *schedule
	rank, npu int
	origin    int64
}

// A stepCollector hands over each step's device events in order of their start.
type stepCollector struct {
	deviceOnly
	events []event
	use    func(step int, hostStart int64, events []event)
}

func (c *stepCollector) device(e *event) {
	if !e.dropped {
		c.events = append(c.events, *e)
	}
}

func (c *stepCollector) stepEnded(step int, start, _ int64) {
	slices.SortStableFunc(c.events, func(a, b event) int { return cmp.Compare(a.start, b.start) })
	c.use(step, start, c.events)
	c.events = c.events[:0]
}

func (a *ascendWriter) eachStep(ctx context.Context, use func(step int, hostStart int64, events []event)) error {
	return a.s.replay(ctx, a.rank, &stepCollector{use: use})
}

func (a *ascendWriter) info(context.Context) error {
	c := a.s.cfg
	level, metrics := "Level1", "ACL_AICORE_PIPE_UTILIZATION"
	if c.Omit.Shapes {
		level, metrics = "Level0", "ACL_AICORE_NONE"
	}
	a.str(fmt.Sprintf(`{"config": {"common_config": {"activities": ["ProfilerActivity.CPU", "ProfilerActivity.NPU"],`+
		` "schedule": {"wait": 0, "active": %d, "warmup": 1, "repeat": 1, "skip_first": %d}, "record_shapes": %t, "profile_memory": %t, "with_stack": false},`+
		` "experimental_config": {"_profiler_level": %q, "_aic_metrics": %q, "_export_type": ["text"]}},`+
		` "torch_npu_version": "2.7.1", "cann_version": "8.3.RC1", "rank_id": "%d"}`+"\n",
		c.Steps, firstStep-1, !c.Omit.Shapes, !c.Omit.Memory, level, metrics, a.rank))
	return nil
}

func (a *ascendWriter) metadata(context.Context) error {
	type arguments struct {
		TP               int  `json:"tensor_model_parallel_size"`
		PP               int  `json:"pipeline_model_parallel_size"`
		DP               int  `json:"data_parallel_size"`
		CP               int  `json:"context_parallel_size"`
		EP               int  `json:"expert_model_parallel_size"`
		SequenceParallel bool `json:"sequence_parallel"`
		Rank             int  `json:"rank"`
		World            int  `json:"world_size"`
	}
	type communicator struct {
		Name  string `json:"group_name"`
		Rank  int    `json:"group_rank"`
		Ranks []int  `json:"global_ranks"`
	}
	c := a.s.cfg
	m := struct {
		Synthetic bool                    `json:"rankbook_synthetic"`
		Arguments *arguments              `json:"distributed_args,omitempty"`
		Groups    map[string]communicator `json:"parallel_group_info,omitempty"`
	}{Synthetic: true, Groups: map[string]communicator{}}
	if !c.Omit.Layout {
		m.Arguments = &arguments{c.TP, c.PP, c.DP, c.CP, c.EP, c.TP > 1, a.rank, c.world()}
	}
	for _, g := range a.s.grid.groups[a.rank] {
		if g == nil || c.Omit.Groups {
			continue
		}
		entry := communicator{Rank: slices.Index(g.members, a.rank), Ranks: g.members}
		if !c.Omit.Descriptions {
			entry.Name = a.s.grid.description(g.kind)
		}
		m.Groups[hcclName(g.number)] = entry
	}
	data, err := json.Marshal(m)
	a.str(string(data)).str("\n")
	return err
}

// commName returns a communication's name and its group's hash.
func commName(e *event) (name string, hash uint64) {
	hash = hcclHash(hcclName(e.channel.group.number))
	if e.op.class == classFused {
		return fmt.Sprintf("%sAicpu_%03d_%d_1", e.op.npuType, hash%1000, e.number), hash
	}
	return fmt.Sprintf("hcom_%s__%03d_%d_1", transferNames[e.op.transfer.kind].hccl, hash%1000, e.number), hash
}

func (a *ascendWriter) summary(ctx context.Context) error {
	a.str("Device_id,Step,Computing,Communication(Not Overlapped),Overlapped,Communication,Free,Stage,Bubble,Communication(Not Overlapped and Exclude Receive),Preparing\n")
	i, _ := slices.BinarySearchFunc(a.job.Truth.Ranks, a.rank, func(r RankTruth, rank int) int { return r.Rank - rank })
	steps := a.job.Truth.Ranks[i].Steps
	return a.eachStep(ctx, func(step int, hostStart int64, events []event) {
		// The vendor's window ends with the step's last kernel, not at the next step's first.
		window, t := events[len(events)-1].end-events[0].start, steps[step].Time
		computing, exposed, hidden := int64(t.Computing), int64(t.Communication), int64(t.Overlapped)
		a.int(int64(a.npu)).str(",").int(int64(firstStep + step))
		for _, ns := range []int64{computing, exposed, hidden, exposed + hidden, window - computing - exposed, window, 0, exposed, events[0].start - hostStart} {
			a.str(",").micros(ns)
		}
		a.end("\n")
	})
}

func (a *ascendWriter) communication(ctx context.Context) error {
	a.str("{")
	err := a.eachStep(ctx, func(step int, _ int64, events []event) {
		if step > 0 {
			a.str(",\n")
		}
		a.str(`"step` + strconv.Itoa(firstStep+step) + `": {"p2p": {`)
		a.communicationSection(events, true)
		a.str(`}, "collective": {`)
		a.communicationSection(events, false)
		a.end("}}")
	})
	a.str("}\n")
	return err
}

// communicationSection lists a step's sends and receives, or its collectives. As
// in real captures, the vendor's Wait figure sees none of a collective's waiting.
func (a *ascendWriter) communicationSection(events []event, pointToPoint bool) {
	millis := func(key string, ns int64) { a.str(`"`+key+` Time(ms)": `).float(float64(ns)/1e6, 6) }
	var total int64
	for i := range events {
		e := &events[i]
		if e.channel == nil || e.op.transfer.pointToPoint() != pointToPoint {
			continue
		}
		name, hash := commName(e)
		length := e.end - e.start
		transit := min(int64(a.s.device.transferTime(e.op.transfer, len(e.channel.members), e.channel.leavesNode)*e.channel.slowness), length)
		wait := int64(0)
		if pointToPoint {
			wait = length - transit
		}
		total += length
		a.str(`"` + name + "@" + strconv.FormatUint(hash, 10) + `": {"Communication Time Info": {"Start Timestamp(us)": `).micros(a.origin + e.start)
		for _, field := range []struct {
			key string
			ns  int64
		}{{"Elapse", length}, {"Transit", transit}, {"Wait", wait}, {"Synchronization", wait}, {"Idle", length - transit - wait}} {
			a.str(", ")
			millis(field.key, field.ns)
		}
		a.str(`}, "Communication Bandwidth Info": {`)
		links, moved := []string{"HCCS", "SDMA"}, e.op.transfer.bytesMoved(len(e.channel.members))
		if e.channel.leavesNode {
			links = []string{"RDMA"}
		}
		for n, link := range links {
			if n > 0 {
				a.str(", ")
			}
			a.str(`"`+link+`": {"Transit Size(MB)": `).float(moved/1e6, 6).str(", ")
			millis("Transit", transit)
			a.str(`, "Bandwidth(GB/s)": `).float(moved/float64(transit), 4).str("}")
		}
		a.end("}},\n")
	}
	if total > 0 {
		a.str(`"Total Op Info": {"Communication Time Info": {`)
		millis("Elapse", total)
		a.str(`}, "Communication Bandwidth Info": {}}`)
	}
}

type memoryObserver struct {
	deviceOnly
	sample func(at, bytes int64)
}

func (memoryObserver) device(*event)            {}
func (m memoryObserver) memory(at, bytes int64) { m.sample(at, bytes) }

func (a *ascendWriter) memory(ctx context.Context) error {
	a.str("Component,Timestamp(us),Total Allocated(MB),Total Reserved(MB),Total Active(MB),Stream Ptr,Device Type\n")
	reserved := a.s.programs[a.s.grid.at(a.rank).pp].reserved()
	mebibytes := func(bytes int64) { a.str(",").float(float64(bytes)/(1<<20), -1) }
	return a.s.replay(ctx, a.rank, memoryObserver{sample: func(at, bytes int64) {
		for _, component := range []string{"PTA,", "PTA+GE,"} {
			a.str(component).micros(a.origin + at).str("\t")
			mebibytes(bytes)
			mebibytes(reserved)
			mebibytes(bytes)
			a.str(",2,NPU:").int(int64(a.npu)).end("\n")
		}
	}})
}

// npuTensors renders the three columns that describe a kernel's inputs or outputs.
func npuTensors(args []arg) string {
	var shapes, types, formats []string
	for _, a := range args {
		kind, format := "DT_UNDEFINED", "NULL"
		if a.dtype != nil {
			kind, format = a.dtype.npu, "ND"
		}
		shapes, types, formats = append(shapes, commaList(a.dims)), append(types, kind), append(formats, format)
	}
	return `"""` + strings.Join(shapes, ";") + `""",` + strings.Join(types, ";") + "," + strings.Join(formats, ";")
}
