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
	// value is a float64, a string, a bool, nil for an empty cell, a []any of those for a range, or computed.
	value any
	// loose says that the formula needs brackets inside another.
	loose bool
}

// computed is the result of working on ranges, with 1 for true. A plan has hundreds, each of thousands of cells.
type computed []float64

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

// cells returns those of a range that is on a sheet.
func (e expr) cells() []any {
	if cells, ok := e.value.([]any); ok {
		return cells
	}
	return []any{e.value}
}

// length returns the number of cells in a range, or -1 for a single value.
func (e expr) length() int {
	switch v := e.value.(type) {
	case []any:
		return len(v)
	case computed:
		return len(v)
	}
	return -1
}

// cell returns what the expression is at a place in its range. A single value is the same at all.
func (e *expr) cell(i int) any {
	if cells, ok := e.value.([]any); ok {
		return cells[i]
	}
	return e.value
}

func (e *expr) numberAt(i int) float64 {
	if numbers, ok := e.value.(computed); ok {
		return numbers[i]
	}
	return toNumber(e.cell(i))
}

func (e expr) operand() string {
	if e.loose {
		return "(" + e.formula + ")"
	}
	return e.formula
}

// join joins two expressions with an operator, cell by cell if either is a range.
func (e expr) join(operator string, o expr, at func(i int) float64) expr {
	out, n := expr{formula: e.operand() + operator + o.operand(), loose: true}, max(e.length(), o.length())
	if n < 0 {
		out.value = at(0)
		return out
	}
	cells := make(computed, n)
	for i := range cells {
		cells[i] = at(i)
	}
	out.value = cells
	return out
}

func (e expr) compare(operator string, o expr, holds func(i int) bool) expr {
	out := e.join(operator, o, func(i int) float64 { return toNumber(holds(i)) })
	if out.length() < 0 {
		out.value = out.holds()
	}
	return out
}

func (e expr) plus(o expr) expr {
	return e.join("+", o, func(i int) float64 { return e.numberAt(i) + o.numberAt(i) })
}

func (e expr) minus(o expr) expr {
	return e.join("-", o, func(i int) float64 { return e.numberAt(i) - o.numberAt(i) })
}

func (e expr) times(factors ...expr) expr {
	for n, o := range factors {
		e.loose = e.loose && n == 0
		e = e.join("*", o, func(i int) float64 { return e.numberAt(i) * o.numberAt(i) })
	}
	return e
}

func (e expr) over(o expr) expr {
	return e.join("/", o, func(i int) float64 { return e.numberAt(i) / o.numberAt(i) })
}

func (e expr) above(o expr) expr {
	return e.compare(">", o, func(i int) bool { return e.numberAt(i) > o.numberAt(i) })
}

func (e expr) atLeast(o expr) expr {
	return e.compare(">=", o, func(i int) bool { return e.numberAt(i) >= o.numberAt(i) })
}

func (e expr) is(o expr) expr {
	return e.compare("=", o, func(i int) bool { return e.cell(i) == o.cell(i) })
}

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
		if all, ok := a.value.(computed); ok {
			numbers = append(numbers, all...)
			continue
		}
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
