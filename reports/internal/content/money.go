package content

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rankbook/rankbook/internal/text"
)

// hoursPerDay turns a share of the step into device-hours for a job that runs all day.
func (r *Report) hoursPerDay(share float64) float64 {
	return share * 24 * float64(r.Job.Layout().World)
}

// rounded keeps three significant digits: more would claim what a short capture cannot give.
func rounded(v float64) string {
	if v >= 1000 {
		unit := math.Pow(10, math.Floor(math.Log10(v))-2)
		v = math.Round(v/unit) * unit
	}
	return text.Number(v)
}

// amount spells money in whole units, or with two decimals when it is small.
func amount(v float64) string {
	switch {
	case v == 0:
		return "0"
	case v < 9.995:
		return fmt.Sprintf("%.2f", v)
	case v < 1000:
		return text.Integer(int64(math.Round(v)))
	}
	return rounded(v)
}

// money puts a symbol before an amount, and a code after it.
func (r *Report) money(amount string) string {
	currency := r.currency()
	if last, _ := utf8.DecodeLastRuneInString(currency); unicode.Is(unicode.Sc, last) {
		return currency + amount
	}
	return amount + " " + currency
}

func (r *Report) currency() string { return cmp.Or(strings.TrimSpace(r.Currency), "$") }
