package synth

import (
	"context"
	"io"
	"strconv"
)

// text writes a file by appending to a buffer, which is many times faster than
// any encoder. Nothing that the generator names needs escaping.
type text struct {
	buf  []byte
	w    io.Writer
	err  error
	stop context.CancelFunc
}

const flushAt = 64 << 10

// newText also returns a context that ends once a write has failed.
func newText(ctx context.Context, w io.Writer) (*text, context.Context) {
	ctx, stop := context.WithCancel(ctx)
	return &text{buf: make([]byte, 0, flushAt+4096), w: w, stop: stop}, ctx
}

func (t *text) str(s string) *text {
	t.buf = append(t.buf, s...)
	return t
}

func (t *text) int(n int64) *text {
	t.buf = strconv.AppendInt(t.buf, n, 10)
	return t
}

// micros writes nanoseconds, which must not be negative, as microseconds with three decimals.
func (t *text) micros(ns int64) *text {
	rest := ns % 1000
	t.buf = append(strconv.AppendInt(t.buf, ns/1000, 10), '.', byte('0'+rest/100), byte('0'+rest/10%10), byte('0'+rest%10))
	return t
}

func (t *text) float(x float64, decimals int) *text {
	t.buf = strconv.AppendFloat(t.buf, x, 'f', decimals, 64)
	return t
}

// end ends a record with s.
func (t *text) end(s string) {
	if t.buf = append(t.buf, s...); len(t.buf) >= flushAt {
		t.flush()
	}
}

func (t *text) flush() {
	if t.err == nil {
		if _, t.err = t.w.Write(t.buf); t.err != nil {
			t.stop()
		}
	}
	t.buf = t.buf[:0]
}

// finish returns the first write's error, or else err.
func (t *text) finish(err error) error {
	t.flush()
	t.stop()
	if t.err != nil {
		return t.err
	}
	return err
}
