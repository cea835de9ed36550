// Package jsonwalk streams a long JSON document with jsontext, one member or
// element at a time, and bounds what one value can make the decoder hold.
package jsonwalk

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/unpack"
	"github.com/rankbook/rankbook/internal/text"
)

// Limits on a document, far above what a profiler writes.
const (
	MaxValue = 64 << 20 // bytes in one value that is not walked, such as an event
	MaxDepth = 200      // levels of nesting in what is walked or skipped
)

// Decoder is a jsontext.Decoder that can walk objects and lists.
type Decoder struct {
	*jsontext.Decoder
	source *bounded
}

// New returns a decoder that forgives repeated names and text that is not UTF-8.
func New(r io.Reader) *Decoder {
	source := &bounded{r: r}
	return &Decoder{jsontext.NewDecoder(source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), source}
}

// bounded fails once too much has been read since the walk last moved on.
type bounded struct {
	r     io.Reader
	since int
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.since > MaxValue {
		return 0, fmt.Errorf("%w: one of its values is longer than %s; copy it again, since it may be damaged", input.ErrLimit, text.Bytes(MaxValue))
	}
	n, err := b.r.Read(p)
	if b.since += n; errors.Is(err, unpack.ErrTooLarge) {
		err = fmt.Errorf("%w: %w", input.ErrLimit, err)
	}
	return n, err
}

// Members visits an object's members. visit must read or skip the value, after which key no longer holds.
func (d *Decoder) Members(visit func(key []byte) error) error {
	return d.walk('{', '}', func() error {
		key, err := d.ReadValue()
		if err != nil {
			return err
		}
		return visit(key[1 : len(key)-1])
	})
}

// Elements visits a list's elements. visit must read or skip one.
func (d *Decoder) Elements(visit func() error) error { return d.walk('[', ']', visit) }

func (d *Decoder) walk(opening, closing jsontext.Kind, visit func() error) error {
	if kind := d.PeekKind(); kind != opening {
		return d.Skip()
	}
	if d.StackDepth() >= MaxDepth {
		return fmt.Errorf("%w: it nests over %d levels deep; copy it again, since it may be damaged", input.ErrLimit, MaxDepth)
	}
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != closing {
		d.source.since = 0
		err = visit()
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// Skip passes over the next value, however long it is.
func (d *Decoder) Skip() error {
	switch d.PeekKind() {
	case '{':
		return d.Members(func([]byte) error { return d.Skip() })
	case '[':
		return d.Elements(d.Skip)
	}
	_, err := d.ReadValue()
	return err
}

// Loss says what is lost once the walk has failed.
func (d *Decoder) Loss() string {
	return fmt.Sprintf("it is damaged or cut short after %s, and all events beyond are left out", text.Bytes(float64(d.InputOffset())))
}
