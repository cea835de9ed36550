// Package decimal reads decimal numbers exactly, for every format that writes times
// as text. A float64 would hold a Unix time only to a quarter of a microsecond.
package decimal

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"
)

// Microseconds reads a number of microseconds to the nearest nanosecond.
func Microseconds(b []byte) (time.Duration, bool) {
	n, ok := Scaled(b, 3)
	return time.Duration(n), ok
}

// Scaled returns the decimal number b times 10^scale, rounded to the nearest integer.
func Scaled(b []byte, scale int) (int64, bool) {
	// Nearly all are short and plain: digits and, for a time, three decimals or none.
	whole, unit, fraction := b, uint64(1), uint64(0)
	ok := scale == 0 || scale == 3
	if n := len(b); scale == 3 && n > 4 && b[n-4] == '.' {
		whole = b[:n-4]
		fraction, ok = plainDigits(b[n-3:])
	}
	if scale == 3 {
		unit = 1000
	}
	if n, plain := plainDigits(whole); ok && plain && n < math.MaxInt64/1001 {
		return int64(n*unit + fraction), true
	}
	return anyDecimal(b, scale)
}

func plainDigits(b []byte) (n uint64, ok bool) {
	if len(b) == 0 || len(b) > 18 {
		return 0, false
	}
	for ; len(b) >= 8; b = b[8:] {
		w := binary.LittleEndian.Uint64(b)
		if x := w ^ 0x3030303030303030; (x+0x7676767676767676|x)&0x8080808080808080 != 0 {
			return 0, false
		}
		// Neighbours are joined into pairs, fours and then all eight.
		w = (w & 0x0f0f0f0f0f0f0f0f) * (10<<8 + 1) >> 8
		w = (w & 0x00ff00ff00ff00ff) * (100<<16 + 1) >> 16
		n = n*1e8 + (w&0x0000ffff0000ffff)*(10000<<32+1)>>32
	}
	for _, c := range b {
		if !isDigit(c) {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	return n, true
}

func anyDecimal(b []byte, scale int) (int64, bool) {
	negative := len(b) > 0 && b[0] == '-'
	if negative || len(b) > 0 && b[0] == '+' {
		b = b[1:]
	}
	const most = (math.MaxInt64 - 9) / 10
	var n int64
	i, digits, dropped := 0, 0, byte(0)
	for dotted := false; i < len(b); i++ {
		c := b[i]
		if c == '.' && !dotted {
			dotted = true
			continue
		}
		if !isDigit(c) {
			break
		}
		digits++
		if dotted {
			scale--
		}
		if n <= most {
			n = n*10 + int64(c-'0')
			continue
		}
		if scale++; dropped == 0 {
			dropped = c
		}
	}
	if digits == 0 {
		return 0, false
	}
	if i < len(b) {
		exponent, err := strconv.ParseInt(string(b[i+1:]), 10, 16)
		if b[i]|0x20 != 'e' || err != nil {
			return 0, false
		}
		scale += int(exponent)
	}
	for ; scale > 0 && n != 0; scale-- {
		if n > most {
			return 0, false
		}
		n *= 10
	}
	for ; scale < 0 && (n != 0 || dropped != 0); scale++ {
		if dropped = 0; n != 0 {
			n, dropped = n/10, '0'+byte(n%10)
		}
	}
	if dropped >= '5' {
		n++
	}
	if negative {
		n = -n
	}
	return n, true
}

func isDigit(c byte) bool { return c-'0' <= 9 }
