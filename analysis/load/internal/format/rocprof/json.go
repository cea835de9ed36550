package rocprof

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/jsonwalk"
	"github.com/rankbook/rankbook/analysis/load/internal/nvtx"
)

const topKey = "rocprofiler-sdk-tool"

// jsonRecord has the members of kernels, copies and calls.
type jsonRecord struct {
	Kind        int   `json:"kind"`
	Operation   int   `json:"operation"`
	Thread      int64 `json:"thread_id"`
	Start       int64 `json:"start_timestamp"`
	End         int64 `json:"end_timestamp"`
	Correlation struct {
		Internal int64 `json:"internal"`
	} `json:"correlation_id"`
	Dispatch struct {
		Agent  handle `json:"agent_id"`
		Queue  handle `json:"queue_id"`
		Kernel int64  `json:"kernel_id"`
		Group  size   `json:"workgroup_size"`
		Grid   size   `json:"grid_size"`
	} `json:"dispatch_info"`
	From  handle `json:"src_agent_id"`
	To    handle `json:"dst_agent_id"`
	Bytes int64  `json:"bytes"`
}

type size struct {
	X int64 `json:"x"`
	Y int64 `json:"y"`
	Z int64 `json:"z"`
}

// A jsonProcess is one object of the file's list. Its names come before its records.
type jsonProcess struct {
	*output
	process *nvtx.Process
	agents  agents
	kernels map[int64]kernel
	markers map[int64]string // by correlation
	domains []domain         // by a record's kind
}

type domain struct {
	Name       string   `json:"kind"`
	Operations []string `json:"operations"`
}

func (out *output) readJSON(ctx context.Context, f *input.File) error {
	r, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	d, processes := jsonwalk.New(r), int64(0)
	err = d.Members(func(key []byte) error {
		if string(key) != topKey {
			return d.Skip()
		}
		return d.Elements(func() error {
			p := &jsonProcess{output: out, process: out.Process(processes), agents: agents{}, kernels: map[int64]kernel{}, markers: map[int64]string{}}
			p.process.Describe = p.agents.describe
			processes++
			return d.Members(func(key []byte) error { return p.readMember(d, string(key)) })
		})
	})
	if errors.Is(err, input.ErrLimit) {
		return err
	}
	if out.cutShort = err != nil; out.cutShort {
		out.warnf("%s: %s; copy it again, and check that the profiler finished writing", f.Name, d.Loss())
	}
	return nil
}

// each decodes the elements of a list one at a time.
func each[T any](d *jsonwalk.Decoder, visit func(*T)) error {
	item := new(T)
	return d.Elements(func() error {
		var zero T
		*item = zero
		err := json.UnmarshalDecode(d.Decoder, item)
		if err == nil {
			visit(item)
		}
		return err
	})
}

func (p *jsonProcess) readMember(d *jsonwalk.Decoder, key string) error {
	switch key {
	case "metadata":
		var metadata struct {
			Process int64 `json:"pid"`
			Node    struct {
				Host string `json:"hostname"`
			} `json:"node"`
		}
		err := json.UnmarshalDecode(d.Decoder, &metadata)
		p.process.Template.Host, p.process.Template.Process.ID = metadata.Node.Host, metadata.Process
		return err
	case "agents":
		return each(d, func(a *agent) { p.agents[a.ID.Handle] = new(*a) })
	case "kernel_symbols":
		return each(d, func(s *struct {
			ID      int64  `json:"kernel_id"`
			Shown   string `json:"formatted_kernel_name"`
			Mangled string `json:"kernel_name"`
		}) {
			p.kernels[s.ID] = p.kernel(cmp.Or(s.Shown, s.Mangled))
		})
	case "strings":
		return d.Members(func(key []byte) error {
			switch string(key) {
			case "buffer_records":
				return json.UnmarshalDecode(d.Decoder, &p.domains)
			case "marker_api":
				return each(d, func(m *struct {
					Correlation int64  `json:"key"`
					Text        string `json:"value"`
				}) {
					p.markers[m.Correlation] = m.Text
				})
			}
			return d.Skip()
		})
	case "buffer_records":
		return d.Members(func(key []byte) error { return p.readRecords(d, string(key)) })
	}
	return d.Skip()
}

func (p *jsonProcess) readRecords(d *jsonwalk.Decoder, kind string) error {
	work := func(r *jsonRecord) nvtx.Work {
		return nvtx.Work{Start: r.Start, End: r.End, Correlation: r.Correlation.Internal}
	}
	switch kind {
	case "kernel_dispatch":
		unnamed := p.kernel("")
		return each(d, func(r *jsonRecord) {
			w, info := work(r), &r.Dispatch
			k, ok := p.kernels[info.Kernel]
			if !ok {
				k = unnamed
				p.unnamed++
			}
			w.Name, w.Kind, w.Device, w.Stream = k.name, k.kind, p.agents.device(info.Agent.Handle), info.Queue.Handle
			w.Grid = blocks([3]int64{info.Grid.X, info.Grid.Y, info.Grid.Z}, [3]int64{info.Group.X, info.Group.Y, info.Group.Z})
			p.process.Add(&w)
		})
	case "memory_copy":
		return each(d, func(r *jsonRecord) {
			w := work(r)
			w.Bytes = r.Bytes
			_, direction := p.nameOf(r)
			p.addCopy(p.process, w, direction, p.agents.device(r.From.Handle), p.agents.device(r.To.Handle))
		})
	case "hip_api", "marker_api", "rccl_api":
		return each(d, func(r *jsonRecord) {
			domain, name := p.nameOf(r)
			if kind == "marker_api" {
				name = cmp.Or(p.markers[r.Correlation.Internal], name)
			}
			p.addCall(p.process.Thread(r.Thread), domain, name, r.Start, r.End, r.Correlation.Internal)
		})
	}
	return d.Skip()
}

func (p *jsonProcess) nameOf(r *jsonRecord) (domain, operation string) {
	if r.Kind < 0 || r.Kind >= len(p.domains) || r.Operation < 0 || r.Operation >= len(p.domains[r.Kind].Operations) {
		return "", "(unnamed)"
	}
	return p.domains[r.Kind].Name, p.domains[r.Kind].Operations[r.Operation]
}
