package rocprof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/nvtx"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
)

// tables reads the CSV files of one process.
type tables struct {
	*output
	process *nvtx.Process
	agents  agents
}

// readTables needs only the kernels. Another table that cannot be read costs what it would have added.
func (out *output) readTables(ctx context.Context, files []reader.Claim) error {
	if files[0].Role != kernelTable {
		return errors.New("the table of kernels is not beside it; add the file that ends in kernel_trace.csv, or record with rocprofv3 --runtime-trace")
	}
	t := &tables{output: out, process: out.Process(0), agents: agents{}}
	t.process.Describe = t.agents.describe
	for _, c := range slices.Backward(files) { // the agents first
		err := t.read(ctx, c.File, c.Role)
		if err != nil && (c.Role == kernelTable || errors.Is(err, input.ErrLimit)) {
			return err
		} else if err != nil {
			out.warnf("%s is left out: %v", c.File.Name, err)
		}
	}
	return nil
}

func (t *tables) read(ctx context.Context, f *input.File, role int) error {
	r, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	required := map[int][]string{
		kernelTable: {"Kernel_Name", "Agent_Id", "Start_Timestamp", "End_Timestamp"},
		copyTable:   {"Direction", "Start_Timestamp", "End_Timestamp"},
		callTable:   {"Function", "Thread_Id", "Start_Timestamp", "End_Timestamp"},
		agentTable:  {"Logical_Node_Id"},
	}
	s, err := sheet.New(r, required[role]...)
	if err != nil {
		return err
	}
	switch role {
	case kernelTable:
		t.readKernels(s)
	case copyTable:
		direction, from, to := s.Column("Direction"), s.Column("Source_Agent_Id"), s.Column("Destination_Agent_Id")
		eachEvent(s, direction, func(w *nvtx.Work) {
			t.addCopy(t.process, *w, s.Text(direction), t.device(s.Text(from)), t.device(s.Text(to)))
		})
	case callTable:
		domain, function, process, thread := s.Column("Domain"), s.Column("Function"), s.Column("Process_Id"), s.Column("Thread_Id")
		eachEvent(s, function, func(w *nvtx.Work) {
			t.process.Template.Process.ID = number(s, process)
			t.addCall(t.process.Thread(number(s, thread)), s.Text(domain), s.Text(function), w.Start, w.End, w.Correlation)
		})
	default:
		t.readAgents(s)
	}
	t.warnings = append(t.warnings, s.Warnings(f.Name)...)
	return s.Err()
}

// number returns a cell that is not essential, or 0.
func number(s *sheet.Reader, c sheet.Column) int64 {
	n, _ := strconv.ParseInt(s.Text(c), 10, 64)
	return n
}

// eachEvent visits the rows that have their times. A row of totals has them too, but no subject.
func eachEvent(s *sheet.Reader, subject sheet.Column, visit func(*nvtx.Work)) {
	start, end, correlation := s.Numbers("Start_Timestamp"), s.Numbers("End_Timestamp"), s.Column("Correlation_Id")
	for s.Next() {
		if s.Text(subject) == "" && s.IsTotal() {
			continue
		}
		w := nvtx.Work{Correlation: number(s, correlation)}
		var startErr, endErr error
		w.Start, startErr = s.Int(start)
		w.End, endErr = s.Int(end)
		if cell := cmp.Or(rounded(s.Text(start)), rounded(s.Text(end))); cell != "" {
			s.Fail(fmt.Errorf("a spreadsheet has rounded its times, as in %q; give the file as rocprofv3 wrote it", cell))
		} else if err := cmp.Or(startErr, endErr); err != nil {
			s.SetAside(err)
		} else {
			visit(&w)
		}
	}
}

// rounded returns the cell if it has an exponent that stands in for digits, as 3.42E+14 has.
func rounded(cell string) string {
	at := strings.IndexAny(cell, "eE")
	if at < 0 {
		return ""
	}
	exponent, err := strconv.Atoi(cell[at+1:])
	if decimals := at - len("3."); err != nil || decimals >= exponent {
		return ""
	}
	return cell
}

func (t *tables) readKernels(s *sheet.Reader) {
	name, agent, queue := s.Column("Kernel_Name"), s.Column("Agent_Id"), s.Column("Queue_Id")
	var itemColumns, groupColumns [3]sheet.Column
	for i, axis := range []string{"X", "Y", "Z"} {
		itemColumns[i], groupColumns[i] = s.Column("Grid_Size_"+axis), s.Column("Workgroup_Size_"+axis)
	}
	kernels := map[string]kernel{}
	eachEvent(s, agent, func(w *nvtx.Work) {
		if s.Text(agent) == "" {
			s.SetAside(errors.New("it names no agent"))
			return
		}
		k, ok := kernels[s.Text(name)]
		if !ok {
			own := strings.Clone(s.Text(name))
			k = t.kernel(own)
			kernels[own] = k
		}
		var items, group [3]int64
		for i := range items {
			items[i], group[i] = number(s, itemColumns[i]), number(s, groupColumns[i])
		}
		w.Name, w.Kind, w.Device, w.Stream, w.Grid = k.name, k.kind, t.device(s.Text(agent)), number(s, queue), blocks(items, group)
		t.process.Add(w)
	})
}

// device reads "Agent 2", which counts the CPUs too, or "GPU 0", which does not.
func (t *tables) device(cell string) int64 {
	n, _ := strconv.ParseInt(cell[strings.LastIndexByte(cell, ' ')+1:], 10, 64)
	if strings.HasPrefix(cell, "GPU") {
		return n
	}
	return t.agents.device(n)
}

func (t *tables) readAgents(s *sheet.Reader) {
	id, kind, name, product := s.Column("Logical_Node_Id"), s.Column("Agent_Type"), s.Column("Name"), s.Column("Product_Name")
	units, wave, version := s.Column("Cu_Count"), s.Column("Wave_Front_Size"), s.Column("Gfx_Target_Version")
	for s.Next() {
		if s.Text(kind) != "CPU" {
			t.agents[number(s, id)] = &agent{
				Type: gpuAgent, Index: len(t.agents), Name: strings.Clone(s.Text(name)), Product: strings.Clone(s.Text(product)),
				Units: int(number(s, units)), Wave: int(number(s, wave)), Version: int(number(s, version)),
			}
		}
	}
}
