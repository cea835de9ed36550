package ascend

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
	"github.com/rankbook/rankbook/analysis/trace"
)

var (
	kernelColumns = []string{"Name", "Start Time(us)", "Duration(us)"}
	stepColumns   = []string{"Computing", "Communication(Not Overlapped)", "Overlapped", "Free"}
)

// eachRow reads a CSV file. Given the header, prepare returns what to do with
// each row; an error from that sets the row aside.
func (rec *record) eachRow(ctx context.Context, f *input.File, required []string, prepare func(*sheet.Reader) func() error) error {
	r, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	s, err := sheet.New(r, required...)
	if err != nil {
		return err
	}
	for row := prepare(s); s.Next(); {
		if err := row(); err != nil {
			s.SetAside(err)
		}
	}
	if err := s.Err(); err != nil {
		return err
	}
	rec.rank.Warnings = append(rec.rank.Warnings, s.Warnings(f.Name)...)
	return nil
}

// small returns a cell that holds an index or a count, or the fallback.
func small(s *sheet.Reader, c sheet.Column, fallback int) int {
	if s.Text(c) == "" {
		return fallback
	}
	if n, err := s.Int(c); err == nil && n >= 0 && n <= math.MaxInt32 {
		return int(n)
	}
	return fallback
}

// device notes the row's device. A rank is one device, so a second ends the reading.
func (rec *record) device(s *sheet.Reader, c sheet.Column) {
	switch id, d := small(s, c, -1), &rec.rank.Device; {
	case id < 0 || id == d.Index:
	case d.Index < 0:
		d.Index = id
	default:
		s.Fail(fmt.Errorf("it holds devices %d and %d, and a rank is one device; keep the rows of one", d.Index, id))
	}
}

func (rec *record) readKernels(ctx context.Context, f *input.File) error {
	err := rec.eachRow(ctx, f, kernelColumns, func(s *sheet.Reader) func() error {
		start, duration := s.Numbers("Start Time(us)"), s.Numbers("Duration(us)")
		name, opType, core := s.Column("Name"), s.Column("Type"), s.Column("Accelerator Core")
		step, stream, device := s.Column("Step Id"), s.Column("Stream ID"), s.Column("Device_id")
		blocks, cubeCycles, vectorCycles := s.Column("Block Dim", "Block Num"), s.Column("aic_total_cycles"), s.Column("aiv_total_cycles")
		in, out := tensorColumns(s, "Input"), tensorColumns(s, "Output")
		pipes := []sheet.Column{s.Numbers("aicore_time(us)"), s.Numbers("aiv_time(us)")}
		for _, counter := range pipeCounters[len(pipes):] {
			pipes = append(pipes, s.Numbers(counter.name+"(us)"))
		}
		s.Numbers("Wait Time(us)")
		var k kernel
		return func() (err error) {
			k = kernel{name: s.Text(name), step: small(s, step, noStep), stream: int32(small(s, stream, 0))}
			if k.start, k.dur, err = s.Span(start, duration); err != nil {
				return err
			}
			if k.name == "" {
				return errors.New("it has no name")
			}
			rec.device(s, device)
			k.operands = operands{s.Text(opType), in(), out()}
			if k.opType == "" && k.in.shapes != "" {
				k.opType = typeFromName(k.name)
			}
			k.core, k.blocks = s.Text(core), int32(small(s, blocks, 0))
			if s.Text(pipes[0]) != "" || s.Text(pipes[1]) != "" {
				// A counter that cannot be read is one that was not recorded.
				for i, c := range pipes {
					d, _ := s.Micros(c)
					*pipeCounters[i].field(&k.pipes) = max(0, d)
				}
				k.cubeCycles, _ = s.Float(cubeCycles)
				k.vectorCycles, _ = s.Float(vectorCycles)
			}
			rec.addKernel(&k)
			return nil
		}
	})
	if rec.hasKernels = len(rec.tasks) > 0; err == nil && !rec.hasKernels {
		return errors.New("it has no device events; profile with ProfilerActivity.NPU among the activities")
	}
	return err
}

func tensorColumns(s *sheet.Reader, side string) func() tensors {
	shapes, types, formats := s.Column(side+" Shapes"), s.Column(side+" Data Types"), s.Column(side+" Formats")
	return func() tensors { return tensors{s.Text(shapes), s.Text(types), s.Text(formats)} }
}

func (rec *record) readStepTimes(ctx context.Context, f *input.File) error {
	err := rec.eachRow(ctx, f, stepColumns, func(s *sheet.Reader) func() error {
		step, device := s.Column("Step"), s.Column("Device_id")
		var columns [4]sheet.Column
		for i, name := range stepColumns {
			columns[i] = s.Numbers(name)
		}
		return func() (err error) {
			var times [4]time.Duration
			for i, c := range columns {
				if times[i], err = s.Micros(c); err != nil {
					return err
				}
			}
			number := small(s, step, noStep)
			if s.IsTotal() || number == noStep && s.Text(step) != "" {
				return fmt.Errorf("its step %q is not a number", s.Text(step))
			}
			rec.device(s, device)
			return rec.addSummary(number, times)
		}
	})
	if err != nil {
		rec.summary = nil
		clear(rec.summarised)
	}
	return err
}

// addSummary takes a step's times in the order of stepColumns.
func (rec *record) addSummary(step int, times [4]time.Duration) error {
	for i, t := range times {
		if t < -time.Microsecond || t > 365*24*time.Hour {
			return errors.New("its times are impossible")
		}
		times[i] = max(0, t) // the vendor's floating-point sums can end just below zero
	}
	split := trace.Split{Computing: times[0], Communication: times[1], Overlapped: times[2], Free: times[3]}
	split.Total = split.Computing + split.Communication + split.Free
	if rec.summarised[step] || step == noStep && len(rec.summary) > 0 {
		return errors.New("it repeats a step, or names none")
	}
	if split.Total > 0 {
		rec.summary, rec.summarised[step] = append(rec.summary, stepSummary{step, split}), true
	}
	return nil
}
