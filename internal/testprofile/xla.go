package testprofile

import (
	"math"
	"os"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Message is a protocol buffer that is being written. Each method adds a field.
type Message []byte

// Int adds whole numbers.
func (m Message) Int(id protowire.Number, values ...int) Message {
	for _, v := range values {
		m = protowire.AppendVarint(protowire.AppendTag(m, id, protowire.VarintType), uint64(v))
	}
	return m
}

// Text adds a string.
func (m Message) Text(id protowire.Number, s string) Message { return m.Sub(id, Message(s)) }

// Sub adds messages.
func (m Message) Sub(id protowire.Number, values ...Message) Message {
	for _, v := range values {
		m = protowire.AppendBytes(protowire.AppendTag(m, id, protowire.BytesType), v)
	}
	return m
}

// A Stat is a named value, of which one is set.
type Stat struct {
	Name, Text string
	Int        int
	Real       float64
}

// A Plane is one of an xplane.pb.
type Plane struct {
	Name  string
	Stats []Stat

	events, stats []string
	eventTypes    Message
	lines         []Message
}

func (p *Plane) appendStats(m Message, id protowire.Number, stats []Stat) Message {
	for _, s := range stats {
		if !slices.Contains(p.stats, s.Name) {
			p.stats = append(p.stats, s.Name)
		}
		own := Message{}.Int(1, 1+slices.Index(p.stats, s.Name))
		switch {
		case s.Text != "":
			own = own.Text(5, s.Text)
		case s.Real != 0:
			own = protowire.AppendFixed64(protowire.AppendTag(own, 2, protowire.Fixed64Type), math.Float64bits(s.Real))
		default:
			own = own.Int(4, s.Int)
		}
		m = m.Sub(id, own)
	}
	return m
}

// Type returns the id of the events of that name. If it is new, they all have these stats.
func (p *Plane) Type(name string, stats ...Stat) int {
	if !slices.Contains(p.events, name) {
		p.events = append(p.events, name)
		p.eventTypes = p.eventTypes.Sub(4, Message{}.Int(1, len(p.events)).Sub(2, p.appendStats(Message{}.Text(2, name), 5, stats)))
	}
	return 1 + slices.Index(p.events, name)
}

// Line adds a line, and returns the function that adds its events, with times in nanoseconds.
func (p *Plane) Line(name string) func(name string, start, end int, stats ...Stat) {
	i := len(p.lines)
	p.lines = append(p.lines, Message{}.Int(1, i+1).Text(2, name))
	return func(name string, start, end int, stats ...Stat) {
		p.lines[i] = p.lines[i].Sub(4, p.appendStats(Message{}.Int(1, p.Type(name)).Int(2, 1000*start).Int(3, 1000*(end-start)), 4, stats))
	}
}

// Space returns the content of an xplane.pb.
func Space(planes ...*Plane) (space Message) {
	for _, p := range planes {
		m := p.appendStats(append(Message{}.Text(2, p.Name).Sub(3, p.lines...), p.eventTypes...), 6, p.Stats)
		for i, name := range p.stats {
			m = m.Sub(5, Message{}.Int(1, i+1).Sub(2, Message{}.Text(2, name)))
		}
		space = space.Sub(1, m)
	}
	return space
}

const kernelDetails = "regs:32 static_shared:0 dynamic_shared:0 grid:132,1,1 block:256,1,1 occ_pct:100"

func writeSpace(path string, n int) error {
	gpu, host := &Plane{Name: "/device:GPU:0"}, &Plane{Name: "/host:CPU"}
	first, second, launch := gpu.Line("Stream #1"), gpu.Line("Stream #2"), host.Line("python")
	for k := range loop(n) {
		stats := []Stat{
			{Name: "correlation_id", Int: k.id}, {Name: "hlo_op", Text: names[k.name]}, {Name: "hlo_module", Text: "jit_step"},
			{Name: "program_id", Int: 1}, {Name: "name", Text: "jit(step)/layer/add"}, {Name: "kernel_details", Text: kernelDetails},
		}
		launch("cuLaunchKernel", k.launch, k.launch+2000, stats[:5]...)
		if k.stream == 1 {
			first(names[k.name], k.start, k.end, stats...)
		} else {
			second(names[k.name], k.start, k.end, stats...)
		}
	}
	return os.WriteFile(path, Space(gpu, host), 0o644)
}

func writeExport(path string, n int) error {
	return writeText(path, func(printf func(string, ...any)) {
		const name = `{"ph":"M","pid":%d,"tid":%d,"name":"%s_name","args":{"name":%q}},`
		printf(`{"displayTimeUnit":"ns","traceEvents":[`+name+name, 1, 0, "process", "/device:GPU:0", 2, 0, "process", "/host:CPU")
		printf(name+name+name, 1, 1, "thread", "Stream #1", 1, 2, "thread", "Stream #2", 2, 7, "thread", "python")
		const event = `{"ph":"X","pid":%d,"tid":%d,"ts":%d,"dur":%d,"name":%q,"args":{"correlation_id":"%d","hlo_op":%q,"hlo_module":"jit_step","program_id":"1","name":"jit(step)/layer/add"%s}},`
		for k := range loop(n) {
			printf(event, 1, k.stream, k.start/1000, (k.end-k.start)/1000, names[k.name], k.id, names[k.name], `,"kernel_details":"`+kernelDetails+`"`)
			printf(event, 2, 7, k.launch/1000, 2, "cuLaunchKernel", k.id, names[k.name], "")
		}
		printf("{}]}")
	})
}
