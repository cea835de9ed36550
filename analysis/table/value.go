package table

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/internal/notice"
	"github.com/rankbook/rankbook/internal/text"
)

// Maybe is a figure that a capture may be unable to support. The zero value is
// unknown. In JSON it is the value or null.
type Maybe[T any] struct {
	Value  T
	Known  bool
	Reason string // why it is unknown
}

// Known returns a figure that is known.
func Known[T any](v T) Maybe[T] { return Maybe[T]{Value: v, Known: true} }

// Unknown returns a figure that is unknown for the given reason.
func Unknown[T any](reason string) Maybe[T] { return Maybe[T]{Reason: reason} }

// MarshalJSON gives the value, or null.
func (m Maybe[T]) MarshalJSON() ([]byte, error) { return maybeJSON(m.Value, m.Known) }

func (m Maybe[T]) String() string { return maybeString(m.Value, m.Known, m.Reason) }

func (m Maybe[T]) cell() Value { return maybeCell(m.Value, m.Known, m.Reason) }

// Every notebook cell that uses a job compiles Maybe's methods again, for each T
// in the job's results. So their bodies are here, where they are compiled once.

//go:noinline
func maybeJSON(v any, known bool) ([]byte, error) {
	if f, ok := v.(float64); !known || ok && (math.IsNaN(f) || math.IsInf(f, 0)) {
		return []byte("null"), nil
	}
	return json.Marshal(v)
}

//go:noinline
func maybeString(v any, known bool, reason string) string {
	switch {
	case known:
		return fmt.Sprint(v)
	case reason != "":
		return "unknown (" + notice.Reword(reason) + ")"
	}
	return "unknown"
}

//go:noinline
func maybeCell(v any, known bool, reason string) Value {
	if known {
		return valueOf(v)
	}
	return Value{text: reason}
}

// Value is one cell. The zero value is unknown.
type Value struct {
	text  string  // or the reason, when unknown
	short *string // set by ShortNames
	bits  uint64
	kind  valueKind
}

type valueKind uint8

const (
	unknownKind valueKind = iota
	textKind
	intKind
	floatKind
)

func intValue(n int64) Value { return Value{kind: intKind, bits: uint64(n)} }

func floatValue(f float64) Value {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return Value{}
	}
	return Value{kind: floatKind, bits: math.Float64bits(f)}
}

func valueOf(cell any) Value {
	switch v := cell.(type) {
	case nil:
		return Value{}
	case Value:
		return v
	case string:
		return Value{kind: textKind, text: v}
	case int64:
		return intValue(v)
	case float64:
		return floatValue(v)
	case bool:
		if v {
			return valueOf("yes")
		}
		return valueOf("no")
	case time.Duration:
		return intValue(int64(v))
	case interface{ cell() Value }:
		return v.cell()
	case fmt.Stringer:
		return valueOf(v.String())
	}
	switch v := reflect.ValueOf(cell); {
	case v.CanInt():
		return intValue(v.Int())
	case v.CanUint() && v.Uint() <= math.MaxInt64:
		return intValue(int64(v.Uint()))
	case v.CanFloat():
		return floatValue(v.Float())
	}
	return valueOf(fmt.Sprint(cell))
}

// Known reports whether the cell has a value.
func (v Value) Known() bool { return v.kind != unknownKind }

// IsNumber reports whether the cell holds a number.
func (v Value) IsNumber() bool { return v.kind == intKind || v.kind == floatKind }

// Reason says why the cell is unknown, if that was given.
func (v Value) Reason() string {
	if v.Known() {
		return ""
	}
	return v.text
}

// Float returns the number in the cell, or NaN.
func (v Value) Float() float64 {
	switch v.kind {
	case intKind:
		return float64(int64(v.bits))
	case floatKind:
		return math.Float64frombits(v.bits)
	}
	return math.NaN()
}

// Int returns the number in the cell, rounded, or 0.
func (v Value) Int() int64 {
	switch v.kind {
	case intKind:
		return int64(v.bits)
	case floatKind:
		return int64(math.Round(v.Float()))
	}
	return 0
}

// String returns the cell in full and without a unit. It is empty when unknown.
func (v Value) String() string {
	switch v.kind {
	case textKind:
		return v.text
	case intKind:
		return strconv.FormatInt(v.Int(), 10)
	case floatKind:
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	}
	return ""
}

// Any returns the cell as a string, an int64 or a float64, or nil when it is unknown.
func (v Value) Any() any {
	switch v.kind {
	case textKind:
		return v.text
	case intKind:
		return v.Int()
	case floatKind:
		return v.Float()
	}
	return nil
}

// compare orders known values, numbers before text.
func (v Value) compare(o Value) int {
	switch {
	case v.kind == intKind && o.kind == intKind:
		return cmp.Compare(v.Int(), o.Int())
	case v.IsNumber() && o.IsNumber():
		return cmp.Compare(v.Float(), o.Float())
	case v.IsNumber():
		return -1
	case o.IsNumber():
		return 1
	}
	return cmp.Compare(v.text, o.text)
}

// plus is unknown if either side is.
func (v Value) plus(o Value) Value {
	switch {
	case !v.IsNumber():
		return Value{text: v.Reason()}
	case !o.IsNumber():
		return Value{text: o.Reason()}
	case v.kind == intKind && o.kind == intKind:
		return intValue(v.Int() + o.Int())
	}
	return floatValue(v.Float() + o.Float())
}

// Unit is what a column's values measure.
type Unit uint8

// The units.
const (
	Text      Unit = iota
	Name           // of a kernel or an operator: shortened on show, whole in data
	Index          // a whole number that names something, such as a rank or a step
	Count          // of things
	Duration       // nanoseconds
	Share          // of 1, shown as a percentage
	Number         // a plain number or ratio
	Bytes          // a size
	Flops          // arithmetic operations
	ByteRate       // bytes a second
	FlopRate       // operations a second
	Intensity      // operations a byte
)

// nameWidth is the most cells that a shortened name takes.
const nameWidth = 56

// Format returns a value as people read it: rounded, with its unit, and a dash when unknown.
func (u Unit) Format(v Value) string {
	switch {
	case !v.Known():
		return text.Unknown
	case u == Name && v.short != nil:
		return *v.short
	case u == Name:
		return text.Short(v.String(), nameWidth)
	case u == Text || u == Index || !v.IsNumber():
		return text.Clean(v.String())
	}
	switch f := v.Float(); u {
	case Duration:
		return text.Duration(time.Duration(v.Int()))
	case Share:
		return text.Percent(f)
	case Bytes:
		return text.Bytes(f)
	case Flops:
		return text.Metric(f, "FLOP")
	case ByteRate:
		return text.Metric(f, "B/s")
	case FlopRate:
		return text.Metric(f, "FLOP/s")
	case Intensity:
		return text.Number(f) + " FLOP/B"
	default:
		if f == math.Trunc(f) && math.Abs(f) < 1e15 && (u == Count || v.kind == intKind) {
			return text.Integer(v.Int())
		}
		return text.Number(f)
	}
}

func (u Unit) numeric() bool { return u != Text && u != Name }

func (c Column) additive() bool {
	return !c.NoSum && (c.Unit == Count || c.Unit == Duration || c.Unit == Bytes || c.Unit == Flops)
}

// Key returns the column's name in CSV, JSON and SQL, where nothing else tells the unit: "wait_ns" for a time.
func (c Column) Key() string {
	var suffix string
	switch c.Unit {
	case Duration:
		suffix = "_ns"
	case ByteRate:
		suffix = "_bytes_per_s"
	case FlopRate:
		suffix = "_flops_per_s"
	}
	return strings.TrimSuffix(c.Name, suffix) + suffix
}
