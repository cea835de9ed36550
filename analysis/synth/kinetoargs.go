package synth

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func (k *kinetoWriter) rendered(o *op, ch *channel) *kinetoOp {
	if k.ops[o.id] == nil {
		k.ops[o.id] = k.render(o, ch)
	}
	return k.ops[o.id]
}

func (k *kinetoWriter) render(o *op, ch *channel) *kinetoOp {
	category, runtime, detail := "kernel", "cudaLaunchKernel", `,"grid":[`+strconv.Itoa(k.s.device.cores)+`,1,1],"block":[256,1,1]`
	switch o.class {
	case classMemset:
		category, runtime, detail = "gpu_memset", "cudaMemsetAsync", fmt.Sprintf(`,"bytes":%d`, o.bytes)
	case classCopy:
		category, runtime, detail = "gpu_memcpy", "cudaMemcpyAsync", fmt.Sprintf(`,"bytes":%d`, o.bytes)
	case classComm:
		runtime, detail = "cudaLaunchKernelExC", `,"grid":[16,1,1],"block":[640,1,1]`+k.commArgs(o.transfer, ch, false)
	}
	r := &kinetoOp{
		launch: eventHead("cuda_runtime", runtime),
		device: eventHead(category, o.kernel) + fmt.Sprintf(`"pid":%d,"tid":%d,"ts":`, k.gpu, o.stream()),
		detail: fmt.Sprintf(`,"device":%d,"context":1,"stream":%d%s`, k.gpu, o.stream(), detail),
	}
	for _, c := range o.calls {
		category, args := "cpu_op", ""
		if !k.s.cfg.Omit.Shapes && len(c.args) > 0 {
			args = shapeArgs(c.args)
		}
		if c.name == "record_param_comms" {
			args += k.commArgs(o.transfer, ch, true)
		}
		if strings.HasPrefix(c.name, "nccl:") {
			category = "user_annotation"
		}
		r.calls = append(r.calls, struct{ head, args string }{eventHead(category, c.name), args})
	}
	return r
}

func shapeArgs(args []arg) string {
	var values, types, dims []string
	for _, a := range args {
		kind := ""
		switch {
		case a.dtype != nil:
			kind = a.dtype.torch
		case strings.HasPrefix(a.value, "["):
			kind = "ScalarList"
		case a.value != "":
			kind = "Scalar"
		}
		values, types, dims = append(values, `"`+a.value+`"`), append(types, `"`+kind+`"`), append(dims, "["+commaList(a.dims)+"]")
	}
	return `,"Concrete Inputs":[` + strings.Join(values, ",") + `],"Input type":[` + strings.Join(types, ",") + `],"Input Dims":[` + strings.Join(dims, ",") + `]`
}

func commaList(numbers []int) string {
	var b []byte
	for i, n := range numbers {
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendInt(b, int64(n), 10)
	}
	return string(b)
}

// commArgs describes a communication, for record_param_comms on the host or for its kernel.
func (k *kinetoWriter) commArgs(t *transfer, ch *channel, host bool) string {
	c, g := k.s.cfg, ch.group
	if c.Omit.Groups || t.kind == sendRecv {
		return ""
	}
	members := intList(g.members)
	if n := len(g.members); n > 30 {
		members = strings.TrimSuffix(intList(g.members[:29]), "]") + ", ..., " + strconv.Itoa(g.members[n-1]) + "]"
	}
	args := fmt.Sprintf(`,"Collective name":%q,"In msg nelems":%d,"Out msg nelems":%d,"Group size":%d,"dtype":%q,"In split size":"[]","Out split size":"[]","Process Group Name":"%d"`,
		transferNames[t.kind].record, t.in, t.out, len(g.members), t.dtype.c10d, g.number)
	if !c.Omit.Descriptions {
		args += fmt.Sprintf(`,"Process Group Description":%q`, k.s.grid.description(g.kind))
	}
	args += `,"Process Group Ranks":"` + members + `"`
	// A channel's members are a pair or a ring, so the peer is the next or the one before.
	subject, at, n := k.rank, slices.Index(ch.members, k.rank), len(ch.members)
	switch t.kind {
	case send:
		subject = ch.members[(at+1)%n]
		args += `,"Dst Rank":` + strconv.Itoa(subject)
	case recv:
		subject = ch.members[(at+n-1)%n]
		args += `,"Src Rank":` + strconv.Itoa(subject)
	}
	args += `,"Rank":` + strconv.Itoa(slices.Index(g.members, subject))
	if host {
		stride := g.members[1] - g.members[0]
		for i := 2; i < len(g.members); i++ {
			if g.members[i]-g.members[i-1] != stride {
				return args + `,"Global rank start":-1,"Global rank stride":-1`
			}
		}
		args += fmt.Sprintf(`,"Global rank start":%d,"Global rank stride":%d`, g.members[0], stride)
	}
	return args
}
