//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankbook/rankbook/internal/notice"
	"github.com/rankbook/rankbook/kernel/display"
	"github.com/rankbook/rankbook/kernel/internal/link"
)

// output sends events, in order with what cells print.
type output struct {
	mu      sync.Mutex
	events  *json.Encoder
	shown   map[string]bool // the display ids that the running cell has used
	noticed map[string]bool // and the notices that it has had
	stream  atomic.Int32    // the standard stream written last
	stderr  *os.File        // a cell may assign to os.Stderr
}

func newOutput() *output {
	return &output{events: json.NewEncoder(os.NewFile(link.EventsFD, "events")), stderr: os.Stderr}
}

func (o *output) beginCell() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.shown, o.noticed = map[string]bool{}, map[string]bool{}
}

// settle waits until the kernel has read all that was printed. It gives up on
// a goroutine that never stops printing.
func settle() {
	queues := []unix.PollFd{{Fd: link.StdoutQueueFD, Events: unix.POLLIN}, {Fd: link.StderrQueueFD, Events: unix.POLLIN}}
	for start := time.Now(); time.Since(start) < 2*time.Second; time.Sleep(20 * time.Microsecond) {
		if n, err := unix.Poll(queues, 0); n == 0 && err == nil {
			return
		}
	}
}

// Turn takes 0 for a writer that may use either stream.
func (o *output) Turn(stream int) {
	if int(o.stream.Swap(int32(stream))) != stream || stream == 0 {
		settle()
	}
}

func (o *output) warn(format string, args ...any) {
	o.Turn(2)
	fmt.Fprintf(o.stderr, format+"\n", args...)
}

// notice passes on a library's warning, once, and only so many: it may come from a loop.
func (o *output) notice(message string) {
	const most = 5
	o.mu.Lock()
	fresh := !o.noticed[message] && len(o.noticed) < most
	if fresh {
		o.noticed[message] = true
	}
	o.mu.Unlock()
	if fresh {
		o.warn("Warning: %s", notice.Reword(message))
	}
}

func (o *output) emit(event link.Event) {
	settle()
	o.mu.Lock()
	defer o.mu.Unlock()
	if id := string(event.Transient["display_id"]); id != "" {
		if !o.shown[id] && event.Kind == link.Update {
			event.Kind = link.Display
		}
		o.shown[id] = true
	}
	// This fails only when the kernel has gone, which main sees too.
	_ = o.events.Encode(event)
}

func (o *output) send(kind link.Kind, data, metadata, transient map[string]any) error {
	var bundles [3]link.Bundle
	for i, forms := range []map[string]any{data, metadata, transient} {
		bundles[i] = link.Bundle{}
		for name, form := range forms {
			encoded, err := json.Marshal(form)
			if err != nil {
				err = fmt.Errorf("cannot display %s: %w", name, err)
				o.warn("%v", err)
				return err
			}
			bundles[i][name] = encoded
		}
	}
	o.emit(link.Event{Kind: kind, Data: bundles[0], Metadata: bundles[1], Transient: bundles[2]})
	return nil
}

// plain keeps a string or bytes from being taken for markup, as display.Auto would.
type plain string

func render(value any) display.Data {
	switch value := value.(type) {
	case string:
		return display.Auto(plain(value))
	case []byte:
		type numbers []byte
		return display.Auto(numbers(value))
	}
	data := display.Auto(value)
	if isOurs(reflect.TypeOf(value)) {
		for _, mimeType := range []string{display.MIMETypeText, display.MIMETypeHTML} {
			if text, ok := data.Data[mimeType].(string); ok {
				data.Data[mimeType] = notice.Reword(text)
			}
		}
	}
	return data
}

// isOurs reports whether a value is a result of rankbook's, whose text may advise
// a flag. What the author wrote is shown as it is.
func isOurs(t reflect.Type) bool {
	for t != nil && t.Name() == "" && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
		t = t.Elem()
	}
	return t != nil && (strings.HasPrefix(t.PkgPath(), modulePath+"/analysis") || t.PkgPath() == modulePath+"/reports")
}

func (o *output) Display(value any) error {
	data := render(value)
	return o.send(link.Display, data.Data, data.Metadata, data.Transient)
}

// Result shows the first value that has a rich form, or else all of them as text.
func (o *output) Result(values []any) {
	var texts []string
	for _, value := range values {
		data := render(value)
		if text, ok := data.Data[display.MIMETypeText].(string); ok && len(data.Data) == 1 {
			texts = append(texts, text)
			continue
		}
		_ = o.send(link.Result, data.Data, data.Metadata, data.Transient)
		return
	}
	if len(texts) > 0 {
		_ = o.send(link.Result, display.MIMEMap{display.MIMETypeText: strings.Join(texts, " ")}, nil, nil)
	}
}
