package ascend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/laxjson"
	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
	"github.com/rankbook/rankbook/internal/text"
)

// maxValue is the limit on the bytes in one event or entry of a JSON file that is streamed.
const maxValue = 64 << 20

var errLongValue = fmt.Errorf("%w: one value is longer than the limit of %s, which no profiler's output reaches; export it again", input.ErrLimit, text.Bytes(maxValue))

// stream is a JSON decoder whose memory is bounded: it holds one value at a time, of at most maxValue bytes.
type stream struct {
	*jsontext.Decoder
	r    io.Reader
	read int64
}

func newStream(r io.Reader) *stream {
	s := &stream{r: r}
	s.Decoder = jsontext.NewDecoder(s, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return s
}

func (s *stream) Read(p []byte) (int, error) {
	if s.read > s.InputOffset()+maxValue {
		return 0, errLongValue
	}
	n, err := s.r.Read(p)
	s.read += int64(n)
	return n, err
}

type timelineEvent struct {
	Ph   string `json:"ph"`
	Cat  string `json:"cat"`
	Name string `json:"name"`
	ID   number `json:"id"`
	Tid  number `json:"tid"`
	Ts   number `json:"ts"`
	Dur  number `json:"dur"`
	Args struct {
		TaskType string `json:"Task Type"`
		Stream   number `json:"Physic Stream Id"`
		Sequence number `json:"Sequence number"`
		Count    number `json:"count"`
		DataType string `json:"data_type"`
		Size     number `json:"rank_size"`
		MHz      number `json:"MHz"`
	} `json:"args"`
}

// readTimeline takes from trace_view.json the copies, the sizes of messages
// and the host's side, and the kernels too if no other file had them.
func (rec *record) readTimeline(ctx context.Context, f *input.File) error {
	if rec.hasHost {
		return nil
	}
	alone, addOperations := !rec.hasKernels, !rec.hasKernels || len(rec.operations()) == 0
	before := len(rec.tasks)
	var t *timeline
	pass := func(repair bool) error {
		if alone {
			rec.dropTasks()
		} else {
			rec.tasks, rec.byName = rec.tasks[:before], nil
		}
		rec.copies = nil
		t = &timeline{record: rec, cpu: newHost(), alone: alone, addOperations: addOperations, flows: map[number]launch{}}
		return t.read(ctx, f, repair)
	}
	// Repairing is slow, so it is kept for the files that need it.
	err := pass(false)
	if _, invalid := errors.AsType[*jsontext.SyntacticError](err); invalid && !errors.Is(err, io.ErrUnexpectedEOF) {
		if err = pass(true); err == nil {
			rec.warnf("%s: not valid JSON; it was repaired in reading, and the events concerned still count", f.Name)
		}
	}
	if err != nil {
		if !t.alone || !rec.hasKernels || ctx.Err() != nil {
			if rec.copies = nil; !t.alone {
				rec.tasks, rec.byName = rec.tasks[:before], nil
			}
			return damaged(err)
		}
		rec.warnf("%s is damaged or cut short after %s; the events before are used, and its communication, which comes last, may be lost; copy it again",
			f.Name, text.Bytes(float64(t.offset)))
	}
	for _, l := range t.flows {
		if l.device > 0 && l.host > 0 {
			t.cpu.launches = append(t.cpu.launches, l)
		}
	}
	rec.applyHost(t.cpu)
	return nil
}

type timeline struct {
	*record
	cpu   *host
	alone bool // no other file gave the kernels
	// addOperations says that no other file gave the communication.
	addOperations bool
	flows         map[number]launch
	offset        int64 // how far the reading came
	// sawOverlap says that the vendor's own time split, which is written last, has begun.
	sawOverlap bool
}

func (t *timeline) read(ctx context.Context, f *input.File, repair bool) error {
	r, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	s := newStream(r)
	if repair {
		s = newStream(laxjson.Repair(r))
	}
	defer func() { t.offset = s.InputOffset() }()
	if s.PeekKind() != '{' {
		return t.readEvents(s)
	}
	return eachMember(s.Decoder, func(name string) error {
		if name != "traceEvents" {
			return s.SkipValue()
		}
		return t.readEvents(s)
	})
}

func (t *timeline) readEvents(s *stream) error {
	if token, err := s.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '[' {
		return errors.New("it is not a list of events")
	}
	var e timelineEvent
	for s.PeekKind() != ']' {
		value, err := s.ReadValue()
		if errors.Is(err, io.ErrUnexpectedEOF) && strings.Trim(string(s.UnreadBuffer()), ", \t\r\n") == "" && t.sawOverlap {
			return nil // some versions leave the list open, as the format allows
		}
		if err != nil {
			return err
		}
		// An event whose fields have other types is of a kind that is not wanted.
		if e = (timelineEvent{}); json.Unmarshal(value, &e, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) == nil {
			t.addEvent(&e)
		}
	}
	_, err := s.ReadToken()
	return err
}

func (t *timeline) addEvent(e *timelineEvent) {
	start, _ := sheet.ParseMicros(string(e.Ts)) // zero is an impossible time
	switch {
	case e.Cat == "async_npu":
		l := t.flows[e.ID]
		if e.Ph == "s" {
			l.host, l.thread = start, int64(e.Tid.count())
		} else {
			l.device = start
		}
		t.flows[e.ID] = l
	case e.Ph == "C" && e.Name == "AI Core Freq":
		t.statedClock = max(t.statedClock, e.Args.MHz.float())
	case e.Ph == "X":
		dur, ok := sheet.ParseMicros(string(e.Dur))
		if !ok {
			dur = -1
		}
		t.addRange(e, start, dur)
	}
}

// cannLevels are the layers of CANN, whose calls are named like "AscendCL@aclrtMalloc".
var cannLevels = []string{"AscendCL", "Model", "Node", "Hccl", "Runtime"}

func (t *timeline) addRange(e *timelineEvent, start, dur time.Duration) {
	k := kernel{name: e.Name, start: start, dur: dur, step: noStep, stream: int32(max(0, e.Args.Stream.count()))}
	_, isOperation := parseOperation(e.Name)
	level, call, _ := strings.Cut(e.Name, "@")
	switch task := e.Args.TaskType; {
	case e.Cat == "cpu_op" || e.Cat == "user_annotation":
		t.cpu.add(int64(e.Tid.count()), e.Name, start, start+dur, e.Args.Sequence.count())
	case e.Cat == "python_function":
		t.cpu.addFrame(int64(e.Tid.count()), e.Name, start, start+dur)
	case e.Cat == "GC":
		t.cpu.addFrame(int64(e.Tid.count()), collecting, start, start+dur)
	case call != "" && slices.Contains(cannLevels, level):
		t.cpu.addCall(int64(e.Tid.count()), call, start, start+dur)
	case e.Cat == "enqueue" || e.Cat == "dequeue":
		t.cpu.addCall(int64(e.Tid.count()), e.Name, start, start+dur)
	case task != "" && e.Name == "MEMCPY_ASYNC":
		t.addCopy(&k)
	case task != "":
		// Vector kernels are labelled AI_CORE here, so the label is not kept.
		computes := strings.HasPrefix(task, "AI_") || strings.HasPrefix(task, "MIX_") || strings.HasPrefix(task, "KERNEL_") || task == "DSA_SQE"
		if t.alone && computes && !isOperation {
			t.addKernel(&k)
		}
	case isOperation:
		k.stream = 0
		if op := t.operation(&k, t.addOperations); op != nil {
			op.count, op.dataType, op.groupSize = int64(min(e.Args.Count.float(), 1<<60)), dataType(e.Args.DataType), max(0, e.Args.Size.count())
		}
	case e.Name == "Computing" || e.Name == "Free":
		t.sawOverlap = true
	}
}

func (rec *record) addCopy(k *kernel) {
	if possible(k.start, k.dur) {
		c := rec.newTask(k.name, k.start, k.dur)
		c.Stream = k.stream
		rec.copies = append(rec.copies, c)
	}
}

// operation adds a communication operation, or finds the one that another file gave. It may return nil.
func (rec *record) operation(k *kernel, add bool) *operation {
	var t *task
	if k.core = "HCCL"; add {
		t = rec.addKernel(k)
	} else {
		t = rec.operationNear(k.name, k.start)
	}
	if t == nil {
		return nil
	}
	return t.comm
}
