package roofline

import (
	"math"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/trace"
)

// missing stands for a figure that was not recorded.
var missing = math.NaN()

// uncounted is what a formula returns when the arguments do not fit it.
var uncounted = Work{}

// declined is uncounted with a reason that the user is told.
func declined(why string) Work { return Work{Note: why} }

const unknownVersion = "its arguments match no version that rankbook knows"

// call gives a formula safe access to an operator's arguments.
type call struct{ *trace.Op }

// arg is an argument that may be absent.
type arg struct{ trace.Arg }

func at(args []trace.Arg, i int) arg {
	if i < 0 || i >= len(args) {
		return arg{}
	}
	return arg{args[i]}
}

func (c call) in(i int) arg  { return at(c.Inputs, i) }
func (c call) out(i int) arg { return at(c.Outputs, i) }

func (c call) inPlace() bool { return strings.HasSuffix(c.Name, "_") }

// readAll returns the bytes in all tensor inputs.
func (c call) readAll() float64 { return c.readFrom(0) }

func (c call) readFrom(first int) (bytes float64) {
	for i := first; i < len(c.Inputs); i++ {
		bytes += c.in(i).readIfGiven()
	}
	return bytes
}

func (c call) writeOutputs() (bytes float64) {
	for i := range c.Outputs {
		if c.out(i).isTensor() {
			bytes += c.out(i).bytes()
		}
	}
	return bytes
}

// largest returns the tensor input with the most elements.
func (c call) largest() (largest arg) {
	for i := range c.Inputs {
		if a := c.in(i); a.isTensor() && (!largest.isTensor() || a.n() > largest.n()) {
			largest = a
		}
	}
	return largest
}

func (a arg) isTensor() bool { return a.Type != trace.NotTensor }

func (a arg) rank() int { return len(a.Dims) }

// dim returns a size, counting from the end if i is negative.
func (a arg) dim(i int) float64 {
	if i < 0 {
		i += a.rank()
	}
	if i < 0 || i >= a.rank() || a.Dims[i] < 0 {
		return missing
	}
	return float64(a.Dims[i])
}

func product(dims []int64) float64 {
	n := 1.0
	for _, d := range dims {
		if n *= float64(d); d < 0 {
			return missing
		}
	}
	return n
}

// n returns the number of elements.
func (a arg) n() float64 {
	if !a.isTensor() {
		return missing
	}
	return product(a.Dims)
}

// size returns the bytes in one element.
func (a arg) size() float64 {
	if !a.isTensor() {
		return missing
	}
	return a.Type.Size()
}

func (a arg) bytes() float64 { return a.n() * a.size() }

// read returns the bytes that reading the tensor moves. An expanded dimension,
// whose stride is 0, is the same memory over again.
func (a arg) read() float64 {
	bytes := a.bytes()
	if len(a.Strides) == a.rank() {
		for i, stride := range a.Strides {
			if stride == 0 && a.Dims[i] > 1 {
				bytes /= float64(a.Dims[i])
			}
		}
	}
	return bytes
}

func (a arg) readIfGiven() float64 {
	if !a.isTensor() {
		return 0
	}
	return a.read()
}

// listElements returns the elements in all tensors of a list. A lone tensor is a list of one.
func (a arg) listElements() float64 {
	if a.isTensor() {
		return a.n()
	}
	if len(a.List) == 0 {
		return missing
	}
	var n float64
	for _, dims := range a.List {
		n += product(dims)
	}
	return n
}

// parseNumber reads a recorded value, with True as 1 and False as 0.
func parseNumber(s string) float64 {
	switch s = strings.TrimSpace(s); s {
	case "True", "true":
		return 1
	case "False", "false":
		return 0
	}
	if v, err := strconv.ParseFloat(s, 64); err == nil {
		return v
	}
	return missing
}

// isFlag reports whether the value is a boolean, as opposed to a number that would pass for one.
func (a arg) isFlag() bool {
	return strings.EqualFold(a.Value, "true") || strings.EqualFold(a.Value, "false")
}

func (a arg) number() float64 { return parseNumber(a.Value) }

// numbers reads a recorded list such as "[2, 2]", or a single value.
func (a arg) numbers() []float64 {
	inner := strings.Trim(a.Value, "[] ")
	if inner == "" {
		return nil
	}
	var values []float64
	for s := range strings.SplitSeq(inner, ",") {
		values = append(values, parseNumber(s))
	}
	return values
}

// along returns a list's value for one dimension. A single value holds for all.
func (a arg) along(i int) float64 {
	switch values := a.numbers(); {
	case len(values) == 1:
		return values[0]
	case i < len(values):
		return values[i]
	}
	return missing
}

// or returns v, or the fallback if v was not recorded.
func or(v, fallback float64) float64 {
	if math.IsNaN(v) {
		return fallback
	}
	return v
}

// broadcast returns the number of elements in the shape that all the given ones expand to.
func broadcast(shapes ...[]int64) float64 {
	var out []int64 // innermost first
	for _, dims := range shapes {
		for i := range dims {
			switch d := dims[len(dims)-1-i]; {
			case i == len(out):
				out = append(out, d)
			case out[i] == 1:
				out[i] = d
			case d != 1 && d != out[i]:
				return missing
			}
		}
	}
	return product(out)
}
