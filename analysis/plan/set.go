package plan

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Set gives one input a value as it is typed in a plan file or a flag, such as
// "total_tokens" and "1.5T", or "price" and "H200=3.10". An error says what to give.
func (in *Inputs) Set(key, value string) error {
	set, ok := setters[key]
	if !ok {
		return fmt.Errorf("a plan has no input %q", key)
	}
	changed := *in
	if err := set(&changed, strings.TrimSpace(value)); err != nil {
		return err
	}
	*in = changed
	return nil
}

type setter func(in *Inputs, s string) error

func into[T any](parse func(string) (T, error), field func(*Inputs) *T) setter {
	return func(in *Inputs, s string) (err error) {
		*field(in), err = parse(s)
		return err
	}
}

var setters = map[string]setter{
	"tokens_per_step":       into(parseAmount, func(in *Inputs) *float64 { return &in.TokensPerStep }),
	"total_tokens":          into(parseAmount, func(in *Inputs) *float64 { return &in.TotalTokens }),
	"samples_per_step":      into(parseAmount, func(in *Inputs) *float64 { return &in.SamplesPerStep }),
	"total_samples":         into(parseAmount, func(in *Inputs) *float64 { return &in.TotalSamples }),
	"throughput":            into(parseAmount, func(in *Inputs) *float64 { return &in.Throughput }),
	"start":                 into(parseDate, func(in *Inputs) *time.Time { return &in.Start }),
	"deadline":              (*Inputs).setDeadline,
	"price":                 (*Inputs).setPrice,
	"precision":             into(parsePrecision, func(in *Inputs) *Precision { return &in.Target.Precision }),
	"sequence":              into(parseCount, func(in *Inputs) *int { return &in.Target.Sequence }),
	"currency":              into(parseText, func(in *Inputs) *string { return &in.Currency }),
	"checkpoints":           into(parseShare, func(in *Inputs) *float64 { return &in.Checkpoints }),
	"evaluation":            into(parseShare, func(in *Inputs) *float64 { return &in.Evaluation }),
	"restarts":              into(parseShare, func(in *Inputs) *float64 { return &in.Restarts }),
	"target_device":         into(parseText, func(in *Inputs) *string { return &in.Target.Device }),
	"devices_per_node":      into(parseCount, func(in *Inputs) *int { return &in.Target.DevicesPerNode }),
	"grow_batch":            into(parseSwitch, func(in *Inputs) *bool { return &in.Target.GrowBatch }),
	"measured_microbatches": into(parseCount, func(in *Inputs) *int { return &in.Target.MeasuredMicrobatches }),
}

func parseText(s string) (string, error) { return s, nil }

func parsePrecision(s string) (Precision, error) {
	if p := Precision(strings.ToLower(s)); p == Mixed || p == BF16 || p == FP32 {
		return p, nil
	}
	return "", errors.New("give mixed, bf16 or fp32")
}

// One comma is a decimal point in much of the world, so it takes two, or a point as well, to mark thousands.
var thousands = regexp.MustCompile(`^[1-9]\d{0,2}((,\d{3}){2,}(\.\d*)?|,\d{3}\.\d*)$`)

func parseNumber(s string) (float64, bool) {
	if s = strings.TrimSpace(s); thousands.MatchString(s) {
		s = strings.ReplaceAll(s, ",", "")
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64)
	return f, err == nil && (f == 0 || f >= leastAmount && f <= mostAmount)
}

func parseAmount(s string) (float64, error) {
	scale := 1.0
	if s != "" {
		if by, ok := map[byte]float64{'k': 1e3, 'K': 1e3, 'M': 1e6, 'B': 1e9, 'G': 1e9, 'T': 1e12}[s[len(s)-1]]; ok {
			s, scale = s[:len(s)-1], by
		}
	}
	f, ok := parseNumber(s)
	if !ok || f == 0 || f*scale > mostAmount {
		return 0, errors.New("give a number above zero, such as 4096, 4e6 or 1.5T")
	}
	return f * scale, nil
}

func parseCount(s string) (int, error) {
	f, ok := parseNumber(s)
	if !ok || f < 1 || f > 1<<24 || f != float64(int(f)) {
		return 0, errors.New("give a whole number of 1 or more")
	}
	return int(f), nil
}

func parseShare(s string) (float64, error) {
	digits, percent := strings.CutSuffix(s, "%")
	// A bare 0.5 could be half the time or half a percent.
	if f, ok := parseNumber(digits); ok && f < 100 && (percent || f == 0) {
		return f / 100, nil
	}
	return 0, errors.New("give a share of the time with its sign, such as 3%")
}

func parseSwitch(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("give true or false")
}

func parseDate(s string) (time.Time, error) {
	for _, layout := range []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"} {
		if t, err := time.Parse(layout, s); err == nil && t.Year() >= 2000 {
			return t, nil
		}
	}
	return time.Time{}, errors.New("give a date as year-month-day, such as 2030-03-31")
}

var period = regexp.MustCompile(`(?i)^([\d.]+) *(d|days?|w|weeks?)$`)

func (in *Inputs) setDeadline(s string) error {
	if date, err := parseDate(s); err == nil {
		in.Deadline, in.Days = date, 0
		return nil
	}
	if match := period.FindStringSubmatch(s); match != nil {
		if days, ok := parseNumber(match[1]); ok && days > 0 {
			if strings.EqualFold(match[2][:1], "w") {
				days *= 7
			}
			in.Deadline, in.Days = time.Time{}, days
			return nil
		}
	}
	return errors.New("give a date or a period, such as 2030-03-31, 90d or 12w")
}

func (in *Inputs) setPrice(s string) error {
	at := strings.LastIndex(s, "=")
	price, ok := parseNumber(s[at+1:])
	if !ok || price == 0 {
		return errors.New("give a number above zero, such as 2.50: what one device costs for an hour")
	}
	device := strings.TrimSpace(s[:max(0, at)])
	if device == "" {
		in.Price = price
		return nil
	}
	prices := map[string]float64{}
	maps.Copy(prices, in.Prices)
	prices[device] = price
	in.Prices = prices
	return nil
}
