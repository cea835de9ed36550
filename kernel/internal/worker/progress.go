//go:build unix

package main

import (
	"crypto/rand"
	"fmt"
	"html"
	"sync"
	"time"

	"github.com/rankbook/rankbook/internal/progress"
	"github.com/rankbook/rankbook/kernel/display"
	"github.com/rankbook/rankbook/kernel/internal/link"
)

const barInterval = 100 * time.Millisecond

// bar shows a cell's progress in one output, which is emptied when the cell ends.
type bar struct {
	out *output

	mu       sync.Mutex
	id       string
	drawn    time.Time
	finished bool
}

func (b *bar) update(u progress.Update) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.finished || time.Since(b.drawn) < barInterval {
		return
	}
	if b.id == "" {
		b.id = link.ProgressPrefix + rand.Text()
	}
	text, element := u.Stage, "<progress></progress> "
	if u.Total > 0 {
		percent := int(100 * min(1, float64(u.Done)/float64(u.Total)))
		text = fmt.Sprintf("%s %d%%", u.Stage, percent)
		element = fmt.Sprintf(`<progress max="100" value="%d"></progress> `, percent)
	}
	b.draw(display.MIMEMap{display.MIMETypeText: text, display.MIMETypeHTML: element + html.EscapeString(text)})
	b.drawn = time.Now()
}

func (b *bar) finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.finished = true
	if b.id != "" {
		b.draw(display.MIMEMap{display.MIMETypeText: ""})
	}
}

func (b *bar) draw(forms display.MIMEMap) {
	// Strings always encode.
	_ = b.out.send(link.Update, forms, nil, display.MIMEMap{"display_id": b.id})
}
