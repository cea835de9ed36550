package session_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rankbook/rankbook"
	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/kernel/internal/link"
	"github.com/rankbook/rankbook/kernel/internal/session"
	"github.com/rankbook/rankbook/kernel/internal/toolchain"
)

// notebook drives a session as a client would. All tests use the user's cache,
// and so share one build of the worker.
type notebook struct {
	*session.Session
	tb         testing.TB
	count      int
	interrupts chan struct{}
	onOutput   func(session.Output)
}

func open(tb testing.TB) *notebook {
	tb.Helper()
	if err := toolchain.Supported(); err != nil {
		tb.Skip(err)
	}
	testenv.Program(tb, "gcc", "clang", "cc")
	s := session.New(session.Options{Source: rankbook.Source(), Dir: tb.TempDir()})
	tb.Cleanup(s.Close)
	return &notebook{Session: s, tb: tb, interrupts: make(chan struct{}, 2)}
}

// outcome is what a cell showed.
type outcome struct {
	mu      sync.Mutex
	outputs []session.Output
	failure *session.Failure
}

// String gives printed text as it is, standard error in <>, displays in [], the
// result after =, and a failure after !.
func (o *outcome) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var b strings.Builder
	for _, out := range o.outputs {
		switch {
		case strings.HasPrefix(out.DisplayID(), link.ProgressPrefix):
		case out.Name == "stdout":
			b.WriteString(out.Text)
		case out.Name == "stderr":
			b.WriteString("<" + out.Text + ">")
		case out.Kind == link.Result:
			b.WriteString("=" + form(out, "text/plain"))
		default:
			fmt.Fprintf(&b, "[%s %s]", out.Kind, form(out, "text/plain"))
		}
	}
	if o.failure != nil {
		b.WriteString("!" + o.failure.Name + " " + strings.Join(o.failure.Traceback, "\n"))
	}
	return strings.ReplaceAll(b.String(), "><", "")
}

func form(out session.Output, mimeType string) (text string) {
	_ = json.Unmarshal(out.Data[mimeType], &text)
	return text
}

func (n *notebook) run(code string) *outcome {
	n.count++
	ctx, cancel := context.WithTimeout(n.tb.Context(), 15*time.Minute)
	defer cancel()
	o, onOutput := &outcome{}, n.onOutput
	o.failure = n.Execute(ctx, session.Request{Name: fmt.Sprintf("In[%d]", n.count), Code: code, Interrupts: n.interrupts, Output: func(out session.Output) {
		o.mu.Lock()
		o.outputs = append(o.outputs, out)
		o.mu.Unlock()
		if onOutput != nil {
			onOutput(out)
		}
	}})
	return o
}

// expect runs a cell. In want, … stands for any text.
func (n *notebook) expect(code, want string) *outcome {
	n.tb.Helper()
	o := n.run(code)
	if got := o.String(); !fits(got, want) {
		n.tb.Errorf("cell %d:\n%s\n--- showed:\n%.3000s\n--- want:\n%s", n.count, code, got, want)
	}
	return o
}

func fits(got, want string) bool {
	parts := strings.Split(want, "…")
	rest, ok := strings.CutPrefix(got, parts[0])
	if len(parts) == 1 {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		ok = ok && found
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}
