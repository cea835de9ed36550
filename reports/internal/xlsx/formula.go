package xlsx

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/internal/text"
)

// expr is a formula together with its value, so that every cell is stored with
// its result and shows it in a viewer that does not calculate. Only functions
// that Excel 2007 and LibreOffice share are offered, and none needs array entry.
//
// Both branches of a condition are worked out here, so nothing below may fail:
// where a spreadsheet would give an error, the value is NaN.
type expr struct {
	formula string
	// value is a float64, a string, a bool, nil for an empty cell, or a []any of those for a range.
	value any
	// loose says that the formula needs brackets inside another.
	loose bool
}

func num(v float64) expr { return expr{formula: strconv.FormatFloat(v, 'G', -1, 64), value: v} }

// str is for the workbook's own words. Names from a trace stay in cells, which formulas refer to.
func str(s string) expr { return expr{formula: `"` + strings.ReplaceAll(s, `"`, `""`) + `"`, value: s} }

func toNumber(v any) float64 {
	switch v := v.(type) {
	case float64:
		return v
	case bool:
		if v {
			return 1
		}
		return 0
	case nil:
		return 0
	}
	return math.NaN()
}

func (e expr) number() float64 { return toNumber(e.value) }
func (e expr) holds() bool     { return e.number() != 0 }

func (e expr) cells() []any {
	if cells, ok := e.value.([]any); ok {
		return cells
	}
	return []any{e.value}
}

func (e expr) operand() string {
	if e.loose {
		return "(" + e.formula + ")"
	}
	return e.formula
}

// apply joins two expressions with an operator, cell by cell if either is a range.
func (e expr) apply(operator string, o expr, f func(a, b any) any) expr {
	out := expr{formula: e.operand() + operator + o.operand(), loose: true}
	left, leftRange := e.value.([]any)
	right, rightRange := o.value.([]any)
	if !leftRange && !rightRange {
		out.value = f(e.value, o.value)
		return out
	}
	cells := make([]any, max(len(left), len(right)))
	for i := range cells {
		a, b := e.value, o.value
		if leftRange {
			a = left[i]
		}
		if rightRange {
			b = right[i]
		}
		cells[i] = f(a, b)
	}
	out.value = cells
	return out
}

func (e expr) plus(o expr) expr {
	return e.apply("+", o, func(a, b any) any { return toNumber(a) + toNumber(b) })
}

func (e expr) minus(o expr) expr {
	return e.apply("-", o, func(a, b any) any { return toNumber(a) - toNumber(b) })
}

func (e expr) times(factors ...expr) expr {
	for i, o := range factors {
		e.loose = e.loose && i == 0
		e = e.apply("*", o, product)
	}
	return e
}

// product allocates nothing where a factor is true or false, as it is in every condition on a long range.
func product(a, b any) any {
	x, y := toNumber(a), toNumber(b)
	_, isNumber := b.(float64)
	switch {
	case x*y == 0:
		return 0.0
	case x*y == 1:
		return 1.0
	case x == 1 && isNumber:
		return b
	}
	return x * y
}

func (e expr) over(o expr) expr {
	return e.apply("/", o, func(a, b any) any { return toNumber(a) / toNumber(b) })
}

func (e expr) above(o expr) expr {
	return e.apply(">", o, func(a, b any) any { return toNumber(a) > toNumber(b) })
}

func (e expr) atLeast(o expr) expr {
	return e.apply(">=", o, func(a, b any) any { return toNumber(a) >= toNumber(b) })
}

func (e expr) is(o expr) expr { return e.apply("=", o, func(a, b any) any { return a == b }) }

func call(name string, value any, args ...expr) expr {
	formulas := make([]string, len(args))
	for i, a := range args {
		formulas[i] = a.formula
	}
	return expr{formula: name + "(" + strings.Join(formulas, ",") + ")", value: value}
}

func iff(condition, then, otherwise expr) expr {
	value := otherwise.value
	if condition.holds() {
		value = then.value
	}
	return call("IF", value, condition, then, otherwise)
}

func all(conditions ...expr) expr {
	return call("AND", !slices.ContainsFunc(conditions, func(e expr) bool { return !e.holds() }), conditions...)
}

func either(conditions ...expr) expr {
	return call("OR", slices.ContainsFunc(conditions, expr.holds), conditions...)
}

func isNumber(e expr) expr {
	_, ok := e.value.(float64)
	return call("ISNUMBER", ok, e)
}

// orZero is the number in a cell, or 0 for text or nothing.
func orZero(e expr) expr {
	v, _ := e.value.(float64)
	return call("N", v, e)
}

func given(e expr) expr { return orZero(e).above(num(0)) }

// needing gives the result once each of the cells holds a number, and until then what the first without one says.
func needing(result expr, cells ...expr) expr {
	for _, c := range slices.Backward(cells) {
		result = iff(isNumber(c), result, c)
	}
	return result
}

func numbersIn(args []expr) []float64 {
	var numbers []float64
	for _, a := range args {
		for _, c := range a.cells() {
			if v, ok := c.(float64); ok {
				numbers = append(numbers, v)
			}
		}
	}
	return numbers
}

func extreme(name string, pick func([]float64) float64, args []expr) expr {
	numbers := numbersIn(args)
	if len(numbers) == 0 {
		numbers = []float64{0}
	}
	return call(name, pick(numbers), args...)
}

func largest(args ...expr) expr  { return extreme("MAX", slices.Max[[]float64], args) }
func smallest(args ...expr) expr { return extreme("MIN", slices.Min[[]float64], args) }

func count(cells expr) expr { return call("COUNT", float64(len(numbersIn([]expr{cells}))), cells) }

// largestOf is the largest of a product of ranges. SUMPRODUCT makes a spreadsheet multiply them cell by cell.
func largestOf(first expr, others ...expr) expr {
	most := largest(first.times(others...))
	return call("SUMPRODUCT", most.value, most)
}

func roundUp(e expr) expr { return call("ROUNDUP", math.Ceil(e.number()), e, num(0)) }

// position finds a number in a range.
func position(wanted, cells expr) expr {
	at := float64(1 + slices.Index(cells.cells(), wanted.value))
	if at == 0 {
		at = math.NaN()
	}
	return call("MATCH", at, wanted, cells, num(0))
}

func index(cells, at expr) expr {
	var value any = math.NaN()
	if n := at.number(); n >= 1 && n <= float64(len(cells.cells())) {
		value = cells.cells()[int(n)-1]
	}
	return call("INDEX", value, cells, at)
}

// fixed spells a number with separators and so many decimals.
func fixed(e expr, decimals int) expr {
	scale, n := math.Pow10(decimals), e.number()
	if math.IsNaN(n) {
		return call("FIXED", "", e, num(float64(decimals)))
	}
	units := int64(math.Round(min(n*scale, 1<<62)))
	spelt := text.Integer(units / int64(scale))
	if decimals > 0 {
		spelt += "." + strconv.FormatInt(int64(scale)+units%int64(scale), 10)[1:]
	}
	return call("FIXED", spelt, e, num(float64(decimals)))
}

// sentence joins pieces of text.
func sentence(pieces ...expr) expr {
	formulas, value := make([]string, len(pieces)), ""
	for i, p := range pieces {
		s, _ := p.value.(string)
		formulas[i], value = p.operand(), value+s
	}
	return expr{formula: strings.Join(formulas, "&"), value: value, loose: true}
}
