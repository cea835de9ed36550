package bounds

import (
	"cmp"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/batch"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// judge holds what is needed only while one rank is judged.
type judge struct {
	*Rank
	analyzer *Analyzer
	capture  *capture.Rank

	guesses   []*guess // by name, as they are needed
	estimates []estimate
	calls     []call
	rows      map[*roofline.Verdict]int32
	asked     capture.Interner[question]
	answers   []int32 // beside them: a row
	lastCall  []int32 // by row
}

// question holds all that a verdict depends on, so that each is reached once.
type question struct {
	estimate int32 // index into estimates, which begin with one for each of the rank's Ops
	name     int32
	detail   int32          // only where it states flops or bytes
	counters roofline.Bound // what the pipe counters say
	core     core
	counted  bool // the estimate's work applies
	// tokens and decoding are those of its engine step, for a matrix kernel that is not counted.
	tokens   int
	decoding bool
	outruns  bool // the matrix pipe took less time than fp32 would need
}

func newJudge(c *Analyzer, r *Rank) *judge {
	t := r.Timeline.Rank
	return &judge{
		Rank: r, analyzer: c, capture: t, guesses: make([]*guess, len(t.Names)),
		rows: map[*roofline.Verdict]int32{},
	}
}

func (j *judge) guessOf(name int32) *guess {
	if j.guesses[name] == nil {
		j.guesses[name] = j.analyzer.guess(j.capture.Names[name])
	}
	return j.guesses[name]
}

func (j *judge) judgeAll() {
	j.link()
	defer spareCalls.Put(j.calls)
	events := &j.capture.Events
	for i, kind := range events.Kind {
		if !kind.Computing() {
			continue
		}
		if c := j.ownerOf(i); c != nil {
			if c.row == capture.None {
				c.row = j.rowOf(c)
			}
			if j.marks[i] = markOf(c.row); int(c.carrier) == i {
				j.marks[i] |= carries
			}
			continue
		}
		op, call := int32(capture.None), events.Call[i]
		if call != capture.None {
			op = j.capture.Calls[call].Op
		}
		row := j.answer(j.ask(i, op, false))
		j.marks[i] = markOf(row)
		// A row named after an operator counts its calls, and one named after a kernel its launches.
		if call == capture.None || j.lastCall[row] != call || j.Rows[row].Verdict.Name == j.capture.Name(i) {
			j.marks[i] |= carries
		}
		j.lastCall[row] = call
	}
}

func (j *judge) rowOf(c *call) int32 {
	events, latest := &j.capture.Events, &j.estimates[c.estimate].latest
	if name, detail := events.Name[c.carrier], events.Detail[c.carrier]; !latest.set || latest.name != name || latest.detail != detail {
		latest.name, latest.detail, latest.row, latest.set = name, detail, j.answer(j.ask(int(c.carrier), c.estimate, true)), true
	}
	return latest.row
}

func (j *judge) ask(event int, estimate int32, counted bool) question {
	events := &j.capture.Events
	q := question{estimate: estimate, name: events.Name[event], detail: capture.None, counted: counted}
	if !counted && j.guessOf(q.name).family.Matrix() {
		b := j.Timeline.Batch(j.Timeline.WindowOf(event))
		q.tokens, q.decoding = b.Tokens, b.Kind == batch.Decode
	}
	if n := events.Detail[event]; n != capture.None {
		d := j.capture.Details.At(n)
		q.core, q.counters = coreOf(d.Core), boundByCounters(&d.Pipes)
		if counted && d.Pipes.CubeMatrix > 0 && j.estimates[estimate].work.Type == trace.FP32 {
			peak, _ := j.Device.MatrixPeak(trace.FP32)
			q.outruns = j.estimates[estimate].work.MatrixFlops > peak*d.Pipes.CubeMatrix.Seconds()
		}
		if !counted && j.capture.Format.Has(capture.Stated) && (d.Flops > 0 || d.Bytes > 0) {
			q.detail = n
		}
	}
	return q
}

func (j *judge) answer(q question) int32 {
	if n := j.asked.IndexNear(q, q.estimate, q.name); int(n) < len(j.answers) {
		return j.answers[n]
	}
	v := j.analyzer.intern(j.decide(q))
	row, ok := j.rows[v]
	if !ok {
		row = int32(len(j.Rows))
		j.rows[v] = row
		j.Rows, j.lastCall = append(j.Rows, Row{Verdict: v, Kernel: capture.None}), append(j.lastCall, capture.None)
	}
	j.answers = append(j.answers, row)
	return row
}

// decide reaches a verdict from the strongest evidence that supports one.
func (j *judge) decide(q question) roofline.Verdict {
	v := roofline.Verdict{Name: j.capture.Names[q.name], Device: j.Device}
	g := *j.guessOf(q.name)
	if q.estimate != capture.None {
		e := &j.estimates[q.estimate]
		ofOp := j.analyzer.guess(e.op.Name)
		// With no shapes to judge a matrix operator by, the copies that it runs are judged as copies.
		helper := ofOp.family.Matrix() && g.family != "" && !g.family.Matrix()
		if q.counted || j.plain(e.op) && !helper {
			v.Name, v.Shapes = e.op.Name, e.shapes()
			if g = g.or(ofOp); j.plain(e.op) && ofOp.family.Matrix() {
				g.family = ofOp.family // a convolution may run as a GEMM
			}
		} else if e.op.Name != v.Name {
			v.Within = e.op.Name
		}
		if !q.counted && !e.known && (g.family == "" || g.family.Matrix()) {
			v.Work.Note = e.declined
		}
		if q.counted {
			v.Work = e.work
			if e.work.Type == trace.UnknownType && !e.registered && g.element != trace.NotTensor {
				// The estimator had to count a list's elements as fp32.
				v.Work.Type, v.Work.Bytes, v.Work.Note = g.element, e.work.Bytes/trace.FP32.Size()*g.element.Size(), ""
			}
		}
	}
	g = g.onCore(q.core)
	if q.detail != capture.None {
		v.Work = statedWork(j.capture.Details.At(q.detail), g)
	}
	if v.Work.Family == "" || v.Work.Family == roofline.Other {
		v.Work.Family = cmp.Or(g.family, roofline.Other)
	}
	if v.Work.MatrixFlops > 0 || v.Work.Family.Matrix() {
		v.Work.Type = j.arithmeticType(v.Work, g, q)
	}
	// An event table may state only half of what the comparison needs.
	halfStated := !q.counted && (v.Work.Bytes == 0 || v.Work.Flops() == 0 && v.Work.Family.Matrix())
	compiled := q.counted && j.estimates[q.estimate].op.Cost != trace.Cost{}
	switch bound := boundByWork(v.Work, j.Device, compiled); {
	case bound != roofline.Unknown && !halfStated && q.core != hostCore:
		v.Bound, v.Evidence = bound, roofline.ByShapes
	case q.counters != roofline.Unknown:
		v.Bound, v.Evidence = q.counters, roofline.ByCounters
	case boundByTokens(v.Work, q, j.Device) != roofline.Unknown:
		v.Bound, v.Evidence, v.Work.Note = roofline.Memory, roofline.ByName, cmp.Or(v.Work.Note, byTokens)
	case g.bound != roofline.Unknown:
		v.Bound, v.Evidence = g.bound, roofline.ByName
	case v.Work.MatrixFlops > 0:
		v.Bound, v.Evidence = roofline.MMA, roofline.ByName
	}
	return v
}

// plain reports whether an operator does the one thing that its name says, so
// that its kernels are best listed under that name.
func (j *judge) plain(op *trace.Op) bool {
	return j.capture.Format.Has(capture.KernelOperators) || strings.HasPrefix(op.Name, "aten::") || strings.HasPrefix(op.Name, "xla::")
}

// statedWork is that of an event table's row. Flops are matrix flops unless the name says otherwise.
func statedWork(d capture.Detail, g guess) roofline.Work {
	w := roofline.Work{Bytes: float64(max(d.Bytes, 0))}
	switch {
	case !(d.Flops > 0 && d.Flops < 1e30):
	case g.family == "" || g.family.Matrix():
		w.MatrixFlops = d.Flops
	default:
		w.VectorOps, w.Type = d.Flops, trace.FP32
	}
	return w
}

// arithmeticType returns the type in which the matrix unit works, which the
// inputs do not always tell. In doubt it is the faster, so that a bound stays a bound.
func (j *judge) arithmeticType(w roofline.Work, g guess, q question) trace.DType {
	has := func(t trace.DType) bool { return !j.Device.Known() || j.Device.Matrix[t] > 0 }
	switch {
	case !w.Known():
		return g.precision
	case q.counted && j.estimates[q.estimate].registered && w.Type != trace.NotTensor:
		return w.Type
	case w.Type == trace.NotTensor && g.precision != trace.NotTensor:
		return g.precision
	case w.Type == trace.NotTensor && has(trace.BF16):
		return trace.BF16
	case w.Type == trace.NotTensor:
		return trace.FP16
	case w.Type == trace.FP32 && j.capture.Format.Has(capture.Cores):
		// HF32 is Ascend's tf32. It is on by default for convolutions only.
		if has(trace.TF32) && (w.Family == roofline.Convolution || q.outruns) {
			return trace.TF32
		}
	case g.precision != trace.NotTensor && g.precision.Size() < w.Type.Size() && has(g.precision):
		return g.precision // the operator casts its inputs down
	case w.Type == trace.FP32 && g.precision != trace.FP32 && has(trace.TF32):
		return trace.TF32
	}
	return w.Type
}
