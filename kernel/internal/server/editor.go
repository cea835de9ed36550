package server

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rankbook/rankbook/kernel/internal/cell"
	"github.com/rankbook/rankbook/kernel/internal/link"
	"github.com/rankbook/rankbook/kernel/internal/session"
)

// offset returns the cursor in bytes. One outside the code is at its nearer end.
func (c cursorRequest) offset() int {
	if c.Cursor != nil {
		n := 0
		for offset := range c.Code {
			if n >= *c.Cursor {
				return offset
			}
			n++
		}
	}
	return len(c.Code)
}

func (s *server) complete(ctx context.Context, c cursorRequest) completeReply {
	offset := c.offset()
	matches, start := s.session.Complete(ctx, c.Code, offset)
	reply := completeReply{Status: "ok", Matches: []string{}, Start: utf8.RuneCountInString(c.Code[:start]), End: utf8.RuneCountInString(c.Code[:offset])}
	reply.Metadata.Types = []matchType{}
	for _, m := range matches {
		reply.Matches = append(reply.Matches, m.Text)
		reply.Metadata.Types = append(reply.Metadata.Types, matchType{reply.Start, reply.End, m.Text, m.Kind, m.Signature})
	}
	return reply
}

func (s *server) inspect(ctx context.Context, c cursorRequest) inspectReply {
	var out session.Output
	help := s.session.Inspect(ctx, c.Code, c.offset())
	if help != nil {
		out.Data = link.Bundle{"text/plain": session.Quote(help.Text(c.Detail > 0))}
	}
	return inspectReply{dataReply{"ok", shown(out)}, help != nil}
}

func isComplete(c cursorRequest) any {
	if session.IsQuestion(c.Code) {
		return isCompleteReply{Status: "complete"}
	}
	status, indent := cell.Completeness(c.Code)
	if status == "incomplete" {
		return isCompleteReply{status, &indent}
	}
	return isCompleteReply{Status: status}
}

// past is a cell in the history, which lasts as long as the kernel.
type past struct {
	line          int
	input, output string
}

// historySession is this kernel's number in the history, which has no other.
const historySession = 1

func (s *server) recall(c historyRequest) any {
	found := slices.Clone(s.history)
	switch c.Access {
	case "range":
		found = slices.DeleteFunc(found, func(p past) bool {
			return c.Session != 0 && c.Session != historySession || p.line < c.Start || c.Stop != nil && p.line >= *c.Stop
		})
		c.N = nil
	case "search":
		glob := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(c.Pattern))
		pattern, err := regexp.Compile("(?s)^" + glob + "$")
		latest := map[string]int{}
		for _, p := range found {
			latest[p.input] = p.line
		}
		found = slices.DeleteFunc(found, func(p past) bool {
			return err != nil || c.Pattern != "" && !pattern.MatchString(p.input) || c.Unique && latest[p.input] != p.line
		})
	}
	if c.N != nil {
		found = found[len(found)-min(len(found), max(*c.N, 0)):]
	}
	reply := historyReply{Status: "ok", History: [][3]any{}}
	for _, p := range found {
		var entry any = p.input
		if c.Output {
			entry = []string{p.input, p.output}
		}
		reply.History = append(reply.History, [3]any{historySession, p.line, entry})
	}
	return reply
}
