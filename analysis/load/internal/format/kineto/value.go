package kineto

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// raw is the text of one JSON value that a scanner has passed over. It is
// empty when the value is absent.
type raw []byte

// bare returns a string without its quotes and still escaped, or any other value as it is.
func (v raw) bare() []byte {
	if len(v) >= 2 && v[0] == '"' {
		return v[1 : len(v)-1]
	}
	return v
}

// text decodes a string. Any other value but null gives its own spelling.
func (v raw) text() string {
	s, _ := v.decode()
	return s
}

func (v raw) decode() (s string, found flaws) {
	if string(v) == "null" {
		return "", 0
	}
	b := v.bare()
	s = string(b)
	for _, c := range b {
		if c < ' ' {
			found |= controlCharacter
		}
	}
	if bytes.IndexByte(b, '\\') >= 0 {
		// One wrong escape shows that the writer escaped nothing, so that the
		// \t of "lib\train.py" is no tab either.
		if plain, ok := unescape(s); ok {
			s = plain
		} else {
			found |= bareBackslash
		}
	}
	if !utf8.ValidString(s) {
		s, found = strings.ToValidUTF8(s, "\uFFFD"), found|invalidUTF8
	}
	return s, found
}

func unescape(s string) (string, bool) {
	hex := func(s string) (rune, bool) {
		if len(s) < 6 || s[:2] != `\u` {
			return 0, false
		}
		n, err := strconv.ParseUint(s[2:6], 16, 16)
		return rune(n), err == nil
	}
	var out []byte
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 {
			return string(append(out, s...)), true
		}
		if out, s = append(out, s[:i]...), s[i:]; len(s) < 2 {
			return "", false
		}
		if k := strings.IndexByte(`"\/bfnrt`, s[1]); k >= 0 {
			out, s = append(out, "\"\\/\b\f\n\r\t"[k]), s[2:]
			continue
		}
		r, ok := hex(s)
		if !ok {
			return "", false
		}
		s = s[6:]
		if low, ok := hex(s); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
			r, s = utf16.DecodeRune(r, low), s[6:]
		}
		out = utf8.AppendRune(out, r)
	}
}

// integer reads a number, which may be quoted or written as a float.
func (v raw) integer() (int64, bool) { return fixedPoint(v.bare(), 0) }

// or returns the value as an integer, or otherwise when it is none.
func (v raw) or(otherwise int64) int64 {
	if len(v) == 0 {
		return otherwise
	}
	if n, ok := v.integer(); ok {
		return n
	}
	return otherwise
}

// small returns an integer from 0 to limit, or otherwise when the value is not one.
func (v raw) small(limit, otherwise int) int {
	if n, ok := v.integer(); ok && n >= 0 && n <= int64(limit) {
		return int(n)
	}
	return otherwise
}

func (v raw) truth() bool { return string(v.bare()) == "true" || v.or(0) != 0 }

// microseconds reads a time exactly: a float64 cannot hold an epoch time to the nanosecond.
func (v raw) microseconds() (time.Duration, bool) {
	n, ok := fixedPoint(v.bare(), 3)
	return time.Duration(n), ok
}

// fixedPoint returns the decimal number b times 10^scale, rounded to the nearest integer.
func fixedPoint(b []byte, scale int) (int64, bool) {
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
		if leadingDigits(w) < 8 {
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
	if negative {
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

// items yields the members of an object, or with empty names the elements of
// an array, according to opening. Any other value has none.
func (v raw) items(opening byte, yield func(name []byte, item raw) bool) {
	if len(v) == 0 || v[0] != opening {
		return
	}
	s := scanner{buf: v, final: true}
	s.value(0, 0)
	s = scanner{buf: v, pos: 1, final: true, lenient: s.fault != noFault || s.pos < len(v)}
	closing := opening + 2
	for first := true; s.more(first, closing); first = false {
		var name []byte
		if opening == '{' {
			name = s.key()
		}
		from := s.value(closing, 0)
		if s.fault != noFault || !yield(name, v[from:s.pos]) {
			return
		}
	}
}

func (v raw) members() iter.Seq2[string, raw] {
	return func(yield func(string, raw) bool) {
		v.items('{', func(name []byte, item raw) bool { return yield(string(name), item) })
	}
}

func (v raw) elements() iter.Seq[raw] {
	return func(yield func(raw) bool) {
		v.items('[', func(_ []byte, item raw) bool { return yield(item) })
	}
}

func (v raw) isArray() bool { return len(v) > 0 && v[0] == '[' }

// integers reads an array of numbers. It fails if anything else is in it.
func (v raw) integers() (list []int64, ok bool) {
	for item := range v.elements() {
		n, ok := item.integer()
		if !ok {
			return nil, false
		}
		list = append(list, n)
	}
	return list, v.isArray()
}
