package ascend

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// kernel is a device task as any source describes it.
type kernel struct {
	name       string
	start, dur time.Duration
	step       int
	stream     int32
	operands
	detail
	cubeCycles, vectorCycles float64
}

// operands is an operator's type and tensors as the profiler spells them.
type operands struct {
	opType  string
	in, out tensors
}

type tensors struct{ shapes, types, formats string }

type detail struct {
	core   string
	blocks int32
	pipes  capture.Pipes
}

// pipeCounters names each pipe's counter, as the database does, and says where it goes.
var pipeCounters = []struct {
	name  string
	field func(*capture.Pipes) *time.Duration
}{
	{"aic_total_time", func(p *capture.Pipes) *time.Duration { return &p.Cube }},
	{"aiv_total_time", func(p *capture.Pipes) *time.Duration { return &p.Vector }},
	{"aic_mac_time", func(p *capture.Pipes) *time.Duration { return &p.CubeMatrix }},
	{"aic_mte2_time", func(p *capture.Pipes) *time.Duration { return &p.CubeLoad }},
	{"aic_mte1_time", func(p *capture.Pipes) *time.Duration { return &p.CubeMove }},
	{"aic_fixpipe_time", func(p *capture.Pipes) *time.Duration { return &p.CubeStore }},
	{"aic_scalar_time", func(p *capture.Pipes) *time.Duration { return &p.CubeScalar }},
	{"aiv_vec_time", func(p *capture.Pipes) *time.Duration { return &p.VectorMath }},
	{"aiv_mte2_time", func(p *capture.Pipes) *time.Duration { return &p.VectorLoad }},
	{"aiv_mte3_time", func(p *capture.Pipes) *time.Duration { return &p.VectorStore }},
	{"aiv_scalar_time", func(p *capture.Pipes) *time.Duration { return &p.VectorScalar }},
}

func hasSuffixFold(s, suffix string) bool {
	return len(s) >= len(suffix) && strings.EqualFold(s[len(s)-len(suffix):], suffix)
}

// addKernel adds a task and returns it, or nil if it is left out. The pointer holds until the next is added.
func (rec *record) addKernel(k *kernel) *task {
	communicates := strings.EqualFold(k.core, "HCCL") || strings.EqualFold(k.core, "COMMUNICATION") || strings.HasPrefix(k.name, "hcom_")
	if !communicates {
		_, communicates = parseOperation(k.name)
	}
	twin := (hasSuffixFold(k.name, "Aicpu") || hasSuffixFold(k.name, "AicpuKernel")) && fusedName(k.name)
	switch {
	case twin:
		communicates = true
	case hasSuffixFold(k.name, "AicpuKernel"), hasSuffixFold(k.name, "AivKernel"):
		return nil // the task that carries out an operation which has a row of its own
	}
	if !possible(k.start, k.dur) {
		rec.impossible++
		return nil
	}
	t := rec.newTask(k.name, k.start, k.dur)
	t.step, t.Stream = k.step, k.stream
	if communicates {
		t.Kind, t.comm = trace.Communication, newOperation()
		t.comm.twin = twin
	} else {
		t.op, t.Detail = rec.op(k.operands), rec.detail(k.detail)
		rec.hasKernels = true
		rec.measureDevice(k)
	}
	rec.tasks, rec.byName = append(rec.tasks, t), nil
	return &rec.tasks[len(rec.tasks)-1]
}

func (rec *record) op(o operands) int32 {
	if o.opType == "" {
		if o.in.shapes == "" {
			return capture.None
		}
		o.opType = "unknown"
	}
	i, ok := rec.ops[o]
	if !ok {
		for _, s := range []*string{&o.opType, &o.in.shapes, &o.in.types, &o.in.formats, &o.out.shapes, &o.out.types, &o.out.formats} {
			*s = strings.Clone(*s)
		}
		i = int32(len(rec.rank.Ops))
		rec.ops[o], rec.rank.Ops = i, append(rec.rank.Ops, trace.Op{Name: o.opType, Inputs: o.in.args(), Outputs: o.out.args()})
	}
	return i
}

// typeFromName returns the operator's type that ends a name such as "aclnnMatmul_MatMulV3Common_MatMulV3".
func typeFromName(name string) string {
	if strings.HasPrefix(name, "aclnn") {
		return name[strings.LastIndexByte(name, '_')+1:]
	}
	return name
}

// args lines up shapes, types and formats, which are lists with a slot for each argument.
func (t tensors) args() []trace.Arg {
	if t.shapes == "" {
		return nil
	}
	shapes := strings.Split(strings.Trim(t.shapes, `" `), ";")
	types, formats := strings.Split(t.types, ";"), strings.Split(t.formats, ";")
	args := make([]trace.Arg, max(len(shapes), len(types)))
	for i := range args {
		a := &args[i]
		if i < len(types) {
			a.Recorded = strings.TrimSpace(types[i])
		}
		if i < len(formats) {
			a.Format = strings.TrimSpace(formats[i])
		}
		a.Type = dataType(a.Recorded)
		if i >= len(shapes) || strings.TrimSpace(shapes[i]) == "" {
			// An empty slot is a scalar if it has a real format, and else an optional input left out.
			if a.Type == trace.UnknownType || a.Format == "NULL" {
				a.Type = trace.NotTensor
			}
			continue
		}
		for dim := range strings.SplitSeq(shapes[i], ",") {
			n, err := strconv.ParseInt(strings.TrimSpace(dim), 10, 64)
			if err != nil || n < 0 {
				return nil // a shape that was not known when it was recorded
			}
			a.Dims = append(a.Dims, n)
		}
	}
	return args
}

var dataTypes = map[string]trace.DType{
	"FLOAT": trace.FP32, "FLOAT32": trace.FP32, "FP32": trace.FP32, "DOUBLE": trace.FP64, "FP64": trace.FP64,
	"FLOAT16": trace.FP16, "FP16": trace.FP16, "BF16": trace.BF16, "BFP16": trace.BF16, "BFLOAT16": trace.BF16,
	"HIFLOAT8": trace.FP8, "HIF8": trace.FP8, "FLOAT8_E4M3FN": trace.FP8, "FLOAT8_E5M2": trace.FP8, "FLOAT8_E8M0": trace.FP8,
	"FP8E4M3": trace.FP8, "FP8E5M2": trace.FP8,
	"INT8": trace.Int8, "UINT8": trace.Int8, "INT16": trace.Int16, "UINT16": trace.Int16,
	"INT32": trace.Int32, "UINT32": trace.Int32, "INT64": trace.Int64, "UINT64": trace.Int64,
	"BOOL": trace.Bool, "COMPLEX64": trace.Complex64, "COMPLEX128": trace.Complex128,
}

func dataType(name string) trace.DType {
	if t, ok := dataTypes[strings.TrimPrefix(strings.ToUpper(name), "DT_")]; ok {
		return t
	}
	return trace.UnknownType
}

func (rec *record) detail(d detail) int32 {
	if d == (detail{}) {
		return capture.None
	}
	kept := capture.Detail{Core: rec.rank.Names[rec.name(strings.ToUpper(d.core))]}
	if d.blocks > 0 {
		kept.Grid = [3]int32{d.blocks, 1, 1}
	}
	// Other sets of counters give the total times alone, which say nothing of the pipes.
	if d.pipes != (capture.Pipes{Cube: d.pipes.Cube, Vector: d.pipes.Vector}) {
		kept.Pipes = d.pipes
	}
	return rec.details.Index(kept)
}

// mostCubeCores is above any chip's count. A kernel with more blocks runs them in turns, and tells nothing of the cores.
const mostCubeCores = 32

// measureDevice learns the cores and the clock from a kernel, since no text file names the chip.
func (rec *record) measureDevice(k *kernel) {
	blocks := int(k.blocks)
	cycles, busy := k.cubeCycles, k.pipes.Cube
	switch strings.ToUpper(k.core) {
	case "AI_CORE", "MIX_AIC":
		if blocks > mostCubeCores {
			return
		}
		rec.cubeCores = max(rec.cubeCores, blocks)
	case "AI_VECTOR_CORE":
		if blocks > 2*mostCubeCores {
			return
		}
		rec.vectorCores = max(rec.vectorCores, blocks)
		cycles, busy = k.vectorCycles, k.pipes.Vector
	default:
		return
	}
	if cycles > 0 && busy > 0 && blocks > 0 {
		rec.cycles += cycles
		rec.coreTime += float64(blocks) * float64(busy) / float64(time.Microsecond)
	}
}

func (rec *record) describeDevice() {
	d := &rec.rank.Device
	if d.Units = rec.cubeCores; d.Units == 0 {
		d.Units = rec.vectorCores / 2
	}
	if d.ClockMHz = rec.statedClock; rec.coreTime > 0 {
		d.ClockMHz = math.Round(rec.cycles / rec.coreTime)
	}
}
