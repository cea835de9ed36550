package text

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Unknown stands in for a figure that the capture cannot support.
const Unknown = "–"

// Integer returns n with commas between thousands.
func Integer(n int64) string { return commas(strconv.FormatInt(n, 10)) }

func commas(number string) string {
	digits, negative := strings.CutPrefix(number, "-")
	whole, fraction, dotted := strings.Cut(digits, ".")
	for i := len(whole) - 3; i > 0; i -= 3 {
		whole = whole[:i] + "," + whole[i:]
	}
	if dotted {
		whole += "." + fraction
	}
	if negative {
		return "-" + whole
	}
	return whole
}

// Number returns v to three significant digits, or as a whole number when it has more.
func Number(v float64) string {
	size := math.Abs(v)
	switch {
	case math.IsNaN(v) || math.IsInf(v, 0):
		return Unknown
	case v == 0:
		return "0"
	case size < 1e-4 || size >= 1e15:
		return strconv.FormatFloat(v, 'e', 2, 64)
	}
	// The factor keeps 9.996 from becoming "10.00".
	decimals := max(0, 2-int(math.Floor(math.Log10(size*1.0005))))
	return commas(strconv.FormatFloat(v, 'f', decimals, 64))
}

// Duration returns d as in "1.23 s", "45.6 ms" or "789 µs".
func Duration(d time.Duration) string {
	if d == 0 {
		return "0"
	}
	if d.Abs() < time.Microsecond {
		return Integer(int64(d)) + " ns"
	}
	return scaled(float64(d)/1e3, 1000, "µs", "ms", "s")
}

// Percent returns a share of 1 as in "12.3%".
func Percent(share float64) string {
	switch {
	case math.IsNaN(share) || math.IsInf(share, 0):
		return Unknown
	case share == 0:
		return "0%"
	case share > 0 && share < 0.0005:
		return "<0.1%"
	case share >= 0.9995 && share < 1-1e-9:
		return ">99.9%"
	case share < 0 && share > -0.0005:
		return "0.0%"
	}
	return commas(strconv.FormatFloat(100*share, 'f', 1, 64)) + "%"
}

// Bytes returns a size in binary units, as in "1.50 MiB".
func Bytes(n float64) string {
	if math.Abs(n) < 1000 {
		return Integer(int64(n)) + " B"
	}
	return scaled(n, 1024, "B", "KiB", "MiB", "GiB", "TiB", "PiB")
}

// Metric returns v with a decimal prefix on its unit, as in "412 TFLOP/s".
func Metric(v float64, unit string) string {
	return scaled(v, 1000, unit, "k"+unit, "M"+unit, "G"+unit, "T"+unit, "P"+unit, "E"+unit)
}

func scaled(v, step float64, units ...string) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return Unknown
	}
	for len(units) > 1 && math.Abs(v) >= 999.5 {
		v, units = v/step, units[1:]
	}
	return Number(v) + " " + units[0]
}
