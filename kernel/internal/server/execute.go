package server

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/rankbook/rankbook/kernel/internal/link"
	"github.com/rankbook/rankbook/kernel/internal/session"
)

func (s *server) execute(ctx context.Context, r *request, c executeRequest) executeReply {
	name := "In[]"
	stored := c.StoreHistory && !c.Silent
	if stored {
		s.count++
		name = fmt.Sprintf("In[%d]", s.count)
	}
	count := s.count
	if !c.Silent {
		s.publish(r, "execute_input", executeInput{c.Code, count})
	}
	reply := executeReply{Status: "ok", Count: count, Payload: []page{}, Expressions: map[string]any{}}
	var result atomic.Pointer[session.Output]
	var failure *session.Failure
	if help, asked := s.session.Question(ctx, c.Code); asked {
		reply.Payload = []page{{Source: "page", Data: link.Bundle{"text/plain": session.Quote(help)}}}
	} else {
		failure = s.session.Execute(ctx, session.Request{Name: name, Code: c.Code, Interrupts: s.interrupts, Output: func(out session.Output) {
			if out.Kind == link.Result {
				result.Store(&out)
			}
			if !c.Silent {
				s.show(r, out, count)
			}
		}})
	}
	if stored {
		entry := past{line: count, input: c.Code}
		if out := result.Load(); out != nil {
			_ = json.Unmarshal(out.Data["text/plain"], &entry.output)
		}
		s.history = append(s.history, entry)
	}
	if failure != nil {
		if !c.Silent {
			s.publish(r, "error", failure)
			if c.StopOnError {
				s.aborting = len(s.queue)
			}
		}
		return executeReply{Status: "error", Count: count, Failure: failure}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Expressions)) {
		reply.Expressions[name] = s.evaluate(ctx, c.Expressions[name])
	}
	return reply
}

func (s *server) show(r *request, out session.Output, count int) {
	switch data := shown(out); out.Kind {
	case session.Stream:
		s.publish(r, "stream", stream{out.Name, out.Text})
	case link.Display:
		s.publish(r, "display_data", data)
	case link.Update:
		s.publish(r, "update_display_data", data)
	case link.Clear:
		s.publish(r, "clear_output", clearOutput{})
	case link.Result:
		data.Count = &count
		s.publish(r, "execute_result", data)
	}
}

func (s *server) evaluate(ctx context.Context, expression string) any {
	var result atomic.Pointer[session.Output]
	result.Store(&session.Output{})
	failure := s.session.Execute(ctx, session.Request{Name: "In[]", Code: expression, Interrupts: s.interrupts, Output: func(out session.Output) {
		if out.Kind == link.Result {
			result.Store(&out)
		}
	}})
	if failure != nil {
		return errorReply{"error", failure}
	}
	return dataReply{"ok", shown(*result.Load())}
}
