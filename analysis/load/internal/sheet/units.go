package sheet

import (
	"fmt"
	"strings"
	"unicode"
)

// timeUnits gives the unit that each spelling stands for, by its key.
var timeUnits = func() map[string]string {
	units := map[string]string{}
	for unit, spellings := range map[string]string{
		"ns": "nsec nanosecond nanoseconds 纳秒", "us": "usec microsecond microseconds 微秒",
		"ms": "msec millisecond milliseconds 毫秒", "s": "sec second seconds 秒",
	} {
		for spelling := range strings.FieldsSeq(unit + " " + spellings) {
			units[spelling] = unit
		}
	}
	return units
}()

// contradictsUnits ends the reading if the row gives a column another unit than the one that ends its name.
func (s *Reader) contradictsUnits() bool {
	for i, name := range s.header {
		cell := cellOf(s.row, Column(i))
		words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) })
		if len(words) < 2 {
			continue
		}
		if named, said := timeUnits[key(words[len(words)-1])], timeUnits[key(cell)]; named != "" && said != "" && named != said {
			s.Fail(fmt.Errorf("it gives the unit of %s as %q, but that column is read in %s; convert the values, or remove the row if it is wrong", strings.TrimSpace(name), cell, named))
			return true
		}
	}
	return false
}
