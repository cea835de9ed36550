package synth

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// kinetoBase is baseTimeNanoseconds, which lies weeks before the events in real files too.
const kinetoBase = epoch - 30*24*3600e9

// A kinetoWriter streams one rank's trace.
type kinetoWriter struct {
	*text
	s          *schedule
	rank       int
	origin     int64     // the job's time zero as a ts, in nanoseconds
	hostOrigin int64     // the same by the host's clock
	threads    [2]string // pid and tid of the main and the backward thread
	gpu        int
	ops        []*kinetoOp // by id
	perStep    int64       // autograd sequence numbers
	external   int64       // the last External id
	reserved   int64
}

// A kinetoOp is the part of an op's events that is the same each time it runs.
type kinetoOp struct {
	calls          []struct{ head, args string }
	launch         string
	device, detail string
}

func (j *Job) kinetoFiles(rank int) []file {
	return []file{{fmt.Sprintf("synthetic_rank%d.pt.trace.json", rank), func(ctx context.Context, w io.Writer) error {
		s := j.schedule
		t, ctx := newText(ctx, w)
		pid := 41000 + rank%s.cfg.DevicesPerNode
		k := &kinetoWriter{
			text: t, s: s, rank: rank, origin: epoch - kinetoBase + s.clock(rank), gpu: rank % s.cfg.DevicesPerNode, ops: make([]*kinetoOp, j.ops),
			threads: [2]string{fmt.Sprintf(`"pid":%d,"tid":%d,"ts":`, pid, pid), fmt.Sprintf(`"pid":%d,"tid":%d,"ts":`, pid, pid+1000)},
		}
		k.hostOrigin = k.origin + int64(s.untidy.hostClock(rank))
		p := s.programs[s.grid.at(rank).pp]
		for _, in := range p {
			if in.verb == doLaunch {
				k.perStep = max(k.perStep, in.value)
			}
		}
		k.reserved = p.reserved()
		k.header()
		err := s.replay(ctx, rank, k)
		k.footer(pid)
		return t.finish(err)
	}}}
}

// reserved is the memory that the allocator holds: the peak, and some lost to fragments.
func (p program) reserved() (bytes int64) {
	for _, in := range p {
		if in.verb == doSample {
			bytes = max(bytes, in.value)
		}
	}
	return (bytes + bytes/14) >> 21 << 21
}

func (k *kinetoWriter) header() {
	c, d := k.s.cfg, k.s.device
	k.str(`{"schemaVersion":1,"rankbook_synthetic":true,` + "\n" + `"deviceProperties":[`)
	for id := range min(c.DevicesPerNode, c.world()) {
		if id > 0 {
			k.str(",")
		}
		k.end(fmt.Sprintf(`{"id":%d,"name":%q,"totalGlobalMem":%d,"computeMajor":%d,"computeMinor":0,"warpSize":32,"numSms":%d}`+"\n", id, d.name, d.memory, d.major, d.cores))
	}
	k.str(fmt.Sprintf(`],"distributedInfo":{"backend":"nccl","rank":%d,"world_size":%d`, k.rank, c.world()))
	if !c.Omit.Groups {
		var groups []string
		for _, g := range k.s.grid.groups[k.rank] {
			if g == nil {
				continue
			}
			description := ""
			if !c.Omit.Descriptions {
				description = fmt.Sprintf(`"pg_desc":%q,`, k.s.grid.description(g.kind))
			}
			groups = append(groups, fmt.Sprintf(`{"pg_name":"%d",%s"backend_config":"cuda:nccl","pg_size":%d,"ranks":%s}`, g.number, description, len(g.members), intList(g.members)))
		}
		k.str(fmt.Sprintf(`,"pg_count":%d,"pg_config":[%s]`, len(groups), strings.Join(groups, ",\n")))
	}
	k.str(`,"nccl_version":"2.21.5"},` + "\n")
	if !c.Omit.Shapes {
		k.str(`"record_shapes":1,`)
	}
	if !c.Omit.Memory {
		k.str(`"profile_memory":1,`)
	}
	k.end(fmt.Sprintf(`"host_name":%q,"displayTimeUnit":"ms","baseTimeNanoseconds":%d,`+"\n"+`"traceEvents":[`+"\n", k.s.grid.host(k.rank), int64(kinetoBase)))
}

func (k *kinetoWriter) footer(pid int) {
	name := func(what string, pid, tid int, name string) string {
		return fmt.Sprintf(`{"ph":"M","name":"%s_name","pid":%d,"tid":%d,"args":{"name":%q}}`, what, pid, tid, name)
	}
	k.str(strings.Join([]string{
		name("process", pid, 0, fmt.Sprintf("synthetic rank %d", k.rank)),
		name("thread", pid, pid, "python"),
		name("thread", pid, pid+1000, "pt_autograd_0"),
		name("process", k.gpu, 0, fmt.Sprintf("synthetic GPU %d", k.gpu)),
	}, ",\n"))
	k.str(fmt.Sprintf("\n],\n"+`"traceName":"synthetic_rank%d.pt.trace.json"}`+"\n", k.rank))
}

func eventHead(category, name string) string {
	return `{"ph":"X","cat":"` + category + `","name":"` + name + `",`
}

// hostEvent writes a host event as far as its first argument.
func (k *kinetoWriter) hostEvent(backward bool, start, end, external int64) *text {
	thread := k.threads[0]
	if backward {
		thread = k.threads[1]
	}
	return k.str(thread).micros(k.hostOrigin + start).str(`,"dur":`).micros(end - start).str(`,"args":{"External id":`).int(external)
}

const endEvent = "}},\n"

func (k *kinetoWriter) span(s *span) {
	k.external++
	if s.scope.annotation {
		k.str(`{"ph":"X","cat":"user_annotation","name":"`)
	} else {
		k.str(`{"ph":"X","cat":"cpu_op","name":"`)
	}
	k.str(s.scope.name).str(`",`)
	k.hostEvent(s.backward, s.start, s.end, k.external)
	if s.scope.node && s.sequence > 0 && !strings.HasSuffix(s.scope.name, "AccumulateGrad") {
		k.str(`,"Sequence number":`).int(int64(s.step)*k.perStep + s.sequence).str(`,"Fwd thread id":1`)
	}
	k.end(endEvent)
}

func (k *kinetoWriter) stepEnded(step int, start, end int64) {
	k.span(&span{scope: &scope{name: "ProfilerStep#" + strconv.Itoa(firstStep+step), annotation: true}, start: start, end: end})
}

// Correlations are even for launches and odd for other calls into the runtime.
func (k *kinetoWriter) sync(start, end int64) {
	k.str(eventHead("cuda_runtime", "cudaStreamSynchronize"))
	k.hostEvent(false, start, end, k.external).str(`,"correlation":`).int(2*k.external + 1).end(endEvent)
}

func (k *kinetoWriter) memory(at, bytes int64) {
	if k.s.cfg.Omit.Memory {
		return
	}
	k.str(`{"ph":"i","cat":"cpu_instant_event","s":"t","name":"[memory]",`).str(k.threads[0]).micros(k.hostOrigin + at).
		str(`,"args":{"Total Reserved":`).int(k.reserved).str(`,"Total Allocated":`).int(bytes).
		str(`,"Device Type":1,"Device Id":`).int(int64(k.gpu)).end(endEvent)
}

func (k *kinetoWriter) device(e *event) {
	for i, queued := range e.op.queued {
		// Its two outer operators: the annotation belongs to the batch.
		middle := e.entered + int64(queueUnits*i+queueUnits/2)*e.unit
		for depth, c := range k.rendered(queued, e.channel).calls[:2] {
			margin := int64(2-depth) * e.unit
			k.external++
			k.str(c.head)
			k.hostEvent(e.backward, middle-margin, middle+margin, k.external).str(c.args).end(endEvent)
		}
	}
	o := k.rendered(e.op, e.channel)
	single := e.op.transfer != nil && e.op.queued == nil
	sequence := int64(-1)
	if single && !k.s.cfg.Omit.Sequence {
		sequence = int64(e.number) + 1
	}
	launched := e.launchAt()
	for depth, c := range o.calls {
		margin := int64(len(o.calls)-depth) * e.unit
		k.external++
		k.str(c.head)
		k.hostEvent(e.backward, launched-margin, launched+2*e.unit+margin, k.external).str(c.args)
		if sequence >= 0 && depth == 1 {
			k.str(`,"Seq":`).int(sequence)
		}
		if e.value > 0 && e.op.transfer == nil {
			k.str(`,"Sequence number":`).int(int64(e.step)*k.perStep + e.value).str(`,"Fwd thread id":0`)
		}
		k.end(endEvent)
	}
	owner := k.external
	if single {
		owner-- // record_param_comms, not the annotation inside it
	}
	k.str(o.launch)
	k.hostEvent(e.backward, launched, launched+2*e.unit, owner).str(`,"correlation":`).int(2 * e.serial).end(endEvent)
	if e.dropped {
		return
	}
	k.str(o.device).micros(k.origin + e.start).str(`,"dur":`).micros(e.end - e.start).
		str(`,"args":{"External id":`).int(owner).str(`,"correlation":`).int(2 * e.serial).str(o.detail)
	if sequence >= 0 {
		k.str(`,"Seq":`).int(sequence)
	}
	k.end(endEvent)
}

// stream is the number that the files give to the stream of an op.
func (o *op) stream() int {
	if o.class == classComm {
		return 16 + 4*int(o.transfer.route)
	}
	return 7
}
