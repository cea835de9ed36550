package synth

import (
	"context"
	"fmt"
	"strings"
)

const (
	level0Columns = "Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us),Wait Time(us),Block Dim\n"
	level1Columns = "Step Id,Device_id,Model ID,Task ID,Stream ID,Name,Type,OP State,Accelerator Core,Start Time(us),Duration(us),Wait Time(us)," +
		"Block Dim,Mix Block Dim,HF32 Eligible,Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,Output Formats,Context ID," +
		"aicore_time(us),aic_total_cycles,aic_mac_time(us),aic_mac_ratio,aic_scalar_time(us),aic_scalar_ratio,aic_mte1_time(us),aic_mte1_ratio," +
		"aic_mte2_time(us),aic_mte2_ratio,aic_fixpipe_time(us),aic_fixpipe_ratio,aic_icache_miss_rate," +
		"aiv_time(us),aiv_total_cycles,aiv_vec_time(us),aiv_vec_ratio,aiv_scalar_time(us),aiv_scalar_ratio,aiv_mte2_time(us),aiv_mte2_ratio," +
		"aiv_mte3_time(us),aiv_mte3_ratio,aiv_icache_miss_rate,cube_utilization(%)\n"
)

// noDetail fills the columns after Wait Time on a row that has no shapes or counters.
var noDetail = ",0" + strings.Repeat(",N/A", strings.Count(level1Columns, ",")-12) + "\n"

// An npuOp is the part of an op's row that is the same each time it runs.
type npuOp struct {
	name, core string
	blocks     int
	detail     string
}

// An npuRow is the start of a row of kernel_details.csv.
type npuRow struct{ name, kind, core, stream string }

// kernels writes kernel_details.csv.
func (a *ascendWriter) kernels(ctx context.Context) error {
	level0 := a.s.cfg.Omit.Shapes
	if level0 {
		a.str(level0Columns)
	} else {
		a.str(level1Columns)
	}
	ops := make([]*npuOp, a.job.ops)
	var lastEnd int64
	bare := func(e *event, row npuRow) {
		if a.row(e, row, lastEnd); level0 {
			a.end(",0\n")
		} else {
			a.end(noDetail)
		}
	}
	return a.eachStep(ctx, func(_ int, _ int64, events []event) {
		for i := range events {
			e := &events[i]
			if e.op.class != classComm {
				if ops[e.op.id] == nil {
					ops[e.op.id] = a.renderOp(e.op)
				}
				o := ops[e.op.id]
				if a.row(e, npuRow{o.name, e.op.npuType, o.core, "2"}, lastEnd); level0 {
					a.end(",0\n")
				} else {
					a.str(o.detail)
					a.counters(e, o)
				}
			}
			switch e.op.class {
			case classComm:
				name, _ := commName(e)
				bare(e, npuRow{name, "hcom_" + transferNames[e.op.transfer.kind].hccl + "_", "COMMUNICATION", ""})
			case classFused:
				// The fused kernel's twin on the AI CPU is listed as a task, and again as a communication.
				name, _ := commName(e)
				twin := e.op.npuType + "Aicpu"
				bare(e, npuRow{twin, twin, "AI_CPU", "5"})
				bare(e, npuRow{name, twin, "COMMUNICATION", ""})
			}
			lastEnd = max(lastEnd, e.end)
		}
	})
}

// row writes the columns up to Wait Time, which is the gap since the task before.
func (a *ascendWriter) row(e *event, r npuRow, lastEnd int64) {
	a.int(int64(firstStep + e.step)).str(",")
	switch communication := r.stream == ""; {
	case a.s.cfg.Omit.Shapes && communication:
		a.str(r.name).str(",N/A,HCCL,")
	case a.s.cfg.Omit.Shapes:
		a.str(r.name).str(",N/A,N/A,")
	case communication:
		a.int(int64(a.npu)).str(",4294967295,N/A,N/A,").str(r.name).str(",").str(r.kind).str(",N/A,").str(r.core).str(",")
	default:
		a.int(int64(a.npu)).str(",4294967295,").int(e.serial % 65536).str(",").str(r.stream).str(",").str(r.name).str(",").str(r.kind).str(",dynamic,").str(r.core).str(",")
	}
	a.micros(a.origin + e.start).str("\t,").micros(e.end - e.start).str(",").micros(max(e.start-lastEnd, 0))
}

func (a *ascendWriter) renderOp(o *op) *npuOp {
	cubes := a.s.device.cores
	r, mixed := &npuOp{name: "aclnn" + o.npuType + "_" + o.npuType + "_" + o.npuType, core: "AI_VECTOR_CORE", blocks: 2 * cubes}, 0
	switch o.class {
	case classMatmul:
		r.core, r.blocks = "AI_CORE", cubes
	case classAttention:
		r.core, r.blocks, mixed = "MIX_AIC", cubes, 2*cubes
	case classFused:
		r.name, r.core, r.blocks, mixed = o.npuType, "MIX_AIC", cubes, 2*cubes
	}
	r.detail = fmt.Sprintf(",%d,%d,NO,%s,%s,N/A", r.blocks, mixed, npuTensors(o.in), npuTensors(o.out))
	return r
}

// counters writes a kernel's pipe counters: how long each pipe of the cube and the vector cores was busy.
func (a *ascendWriter) counters(e *event, o *npuOp) {
	d, length := a.s.device, e.end-e.start
	// Shares of the kernel's time at the raw peaks; a slow device has them stretched with the rest.
	arithmetic, traffic := float64(e.op.flops)/d.matrix/e.op.time, d.memoryTime(e.op)/e.op.time
	side := func(active int64, blocks int, shares ...float64) {
		a.str(",").micros(active).str(",").int(active * ascendMHz * int64(blocks) / 1000)
		for _, share := range shares {
			a.str(",").micros(int64(share * float64(active))).str(",").micros(int64(share * 1000))
		}
		a.str(",0.0")
	}
	switch e.op.class {
	case classVector, classMemset:
		side(0, 0, 0, 0, 0, 0, 0)
		side(length, o.blocks, 0.2, 0.1, traffic, 0.5*traffic)
		a.end(",0.000\n")
		return
	case classFused:
		// The cube cores idle while they wait for data, so their pipe's time is the matmul's own.
		share := float64(e.matmul) / float64(length)
		a.str(",").micros(length).str(",").int(length*ascendMHz*int64(o.blocks)/1000).str(",").micros(e.matmul).str(",").float(share, 3)
		for _, part := range []float64{0.2, 0.5, 0.7, 0.1} {
			a.str(",").micros(int64(part*float64(e.matmul))).str(",").float(part*share, 3)
		}
		a.str(",0.0")
	default:
		side(length, o.blocks, arithmetic, 0.25, 0.7*arithmetic, max(traffic, 0.8*arithmetic), 0.1)
	}
	if e.op.class == classAttention {
		side(length, 2*o.blocks, 0.8*arithmetic, 0.2, 0.3, 0.2)
	} else {
		side(0, 0, 0, 0, 0, 0)
	}
	a.end(",98.000\n")
}
