package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The types here are flag values. Zero always means that the flag was not given.

// countValue is a whole number above zero.
type countValue int

func (v *countValue) Type() string   { return "N" }
func (v *countValue) String() string { return strconv.Itoa(int(*v)) }

func (v *countValue) Set(s string) error {
	n, err := strconv.Atoi(s)
	if err != nil || n < 1 {
		return errors.New("give a whole number of 1 or more")
	}
	*v = countValue(n)
	return nil
}

// amountValue is any number above zero.
type amountValue float64

func (v *amountValue) Type() string   { return "NUMBER" }
func (v *amountValue) String() string { return strconv.FormatFloat(float64(*v), 'g', -1, 64) }

func (v *amountValue) Set(s string) error {
	f, err := strconv.ParseFloat(s, 64)
	if err != nil || math.IsNaN(f) || f <= 0 || math.IsInf(f, 0) {
		return errors.New("give a number above zero, such as 2.5 or 4e6")
	}
	*v = amountValue(f)
	return nil
}

// durationValue is a time above zero, with its unit.
type durationValue time.Duration

func (v *durationValue) Type() string { return "TIME" }

func (v *durationValue) String() string {
	if *v == 0 {
		return ""
	}
	return time.Duration(*v).String()
}

func (v *durationValue) Set(s string) error {
	d, err := time.ParseDuration(strings.ReplaceAll(s, " ", ""))
	if err != nil || d <= 0 {
		return errors.New("give a time above zero with its unit, such as 850ms or 2.1s")
	}
	*v = durationValue(d)
	return nil
}

// sizeValue is a number of bytes, given with a unit. Units are binary however they are spelt, as in Slurm.
type sizeValue int64

func (v *sizeValue) Type() string   { return "SIZE" }
func (v *sizeValue) String() string { return strconv.FormatInt(int64(*v), 10) }

func (v *sizeValue) Set(s string) error {
	bare := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(s), "B"), "I")
	for i, unit := range []string{"M", "G", "T"} {
		if digits, ok := strings.CutSuffix(bare, unit); ok {
			if f, err := strconv.ParseFloat(strings.TrimSpace(digits), 64); err == nil && f > 0 && f < 1e6 {
				*v = sizeValue(math.Ldexp(f, 20+10*i))
				return nil
			}
		}
	}
	return errors.New("give a size with its unit, such as 512MiB or 8GiB")
}

// numbersValue is a list of numbers and ranges. The flag may be repeated.
type numbersValue []int

func (v *numbersValue) Type() string   { return "LIST" }
func (v *numbersValue) String() string { return strings.Trim(fmt.Sprint([]int(*v)), "[]") }

func (v *numbersValue) Set(s string) error {
	const most = 1 << 20
	for part := range strings.SplitSeq(s, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(strings.TrimSpace(from))
		last, errLast := strconv.Atoi(strings.TrimSpace(to))
		if errFirst != nil || errLast != nil || last < first {
			return errors.New("give numbers and rising ranges, such as 0-7,64")
		}
		if last-first >= most-len(*v) {
			return fmt.Errorf("give at most %d numbers", most)
		}
		for n := range last - first + 1 {
			*v = append(*v, first+n)
		}
	}
	slices.Sort(*v)
	*v = slices.Compact(*v)
	return nil
}
