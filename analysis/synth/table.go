package synth

import (
	"context"
	"fmt"
	"io"
	"strings"
)

// A tableWriter streams one rank's rows of the event table.
type tableWriter struct {
	deviceOnly
	*text
	s      *schedule
	rank   int
	origin int64
	ops    []struct{ head, tail string } // by id: the columns before and after the times
}

func (j *Job) writeTable(ctx context.Context, w io.Writer, rankDone func()) error {
	s := j.schedule
	t, ctx := newText(ctx, w)
	t.str("# rankbook synthetic\nrank,step,name,kind,start_us,duration_us,collective,group,stream,dimension,bytes,flops,host\n")
	for _, rank := range s.cfg.written() {
		rows := &tableWriter{text: t, s: s, rank: rank, origin: epoch + s.clock(rank), ops: make([]struct{ head, tail string }, j.ops)}
		if err := s.replay(ctx, rank, rows); err != nil {
			return t.finish(err)
		}
		rankDone()
	}
	return t.finish(nil)
}

func (t *tableWriter) device(e *event) {
	if e.dropped {
		return
	}
	o := &t.ops[e.op.id]
	if o.head == "" {
		o.head, o.tail = t.render(e)
	}
	t.int(int64(t.rank)).str(",").int(int64(firstStep + e.step)).str(o.head).micros(t.origin + e.start).str(",").micros(e.end - e.start).end(o.tail)
}

func (t *tableWriter) render(e *event) (head, tail string) {
	o, omit := e.op, t.s.cfg.Omit
	name, kind := strings.TrimPrefix(o.calls[len(o.calls)-1].name, "aten::"), "compute"
	var collective, members, dimension, bytes, flops string
	if !omit.Shapes {
		bytes = fmt.Sprint(o.bytes)
		if o.flops > 0 {
			flops = fmt.Sprint(o.flops)
		}
	}
	switch o.class {
	case classCopy:
		name, kind = o.kernel, "copy"
	case classComm:
		collective = transferNames[o.transfer.kind].table
		name, kind, bytes = collective, "comm", fmt.Sprint(o.transfer.bytesIn())
		if !omit.Groups {
			members = strings.Trim(fmt.Sprint(e.channel.members), "[]")
		}
		if !omit.Descriptions {
			dimension = t.s.grid.dimension(e.channel.group.kind)
		}
	}
	return "," + name + "," + kind + ",",
		fmt.Sprintf(",%s,%s,%d,%s,%s,%s,%s\n", collective, members, o.stream(), dimension, bytes, flops, t.s.grid.host(t.rank))
}
