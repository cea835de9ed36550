package sheet

import (
	"fmt"
	"io"
	"math/big"
	"strings"
	"testing"
	"testing/iotest"
)

// readAll gives each row as "name start duration;" in nanoseconds, then any warnings.
func readAll(r io.Reader) (string, error) {
	s, err := New(r, "name", "start(us)", "time(us)")
	if err != nil {
		return "", err
	}
	name, start, duration := s.Column("name"), s.Numbers("start(us)"), s.Numbers("time(us)")
	var out strings.Builder
	for s.Next() {
		if at, d, err := s.Span(start, duration); err != nil {
			s.SetAside(err)
		} else {
			fmt.Fprintf(&out, "%s %d %d;", s.Text(name), at, d)
		}
	}
	return out.String() + strings.Join(s.Warnings("f"), ";"), s.Err()
}

const head, semi = "name,start(us),time(us)\n", "name;start(us);time(us)\n"

var cases = []struct{ name, text, want, err string }{
	{name: "plain", text: head + "a,1234.5,1.234\n"},
	{name: "old Mac lines", text: "name,start(us),time(us)\ra,1234.5,1.234\r"},
	{name: "no last line end", text: "name,start(us),time(us)\r\na,1234.5,1.234"},
	{name: "other case, order and spacing", text: " Time (µs) ,NAME,Start_us,extra\n1.234, a ,1234.5\t,x\n"},
	{name: "title and empty rows", text: "sep=,\nRun 7, Tuesday\n\n" + head + ",,\n\na,1234.5,1.234,,\n,,\n"},
	{name: "units, totals and the header again", text: head + "-,us,us\na,1234.5,1.234\n" + head + "Total,,1.234\n"},
	{name: "tabs", text: "name\tstart(us)\ttime(us)\na\t1234.5\t1.234\n"},
	{name: "decimal commas", text: semi + "a;1234,5;1,234\n"},
	{name: "quoted decimal commas", text: head + `a,"1234,5","1,234"` + "\n"},
	{name: "grouped", text: semi + "a;1.234,5;1,234\n"},
	{name: "grouped with spaces", text: semi + "a;1\u00a0234,5;1,234\n"},
	{name: "grouped with commas", text: head + `a,"1,234.5",1.234` + "\n"},
	{name: "wide digits", text: head + "a,１２３４.５,1.234\n"},
	{name: "kept as text", text: head + `a,"=""1234.5""",1.234E+00` + "\n"},
	{name: "a text column keeps its points", text: semi + "a;1234.5\t;1,234\nb;1.5\t;0,5\n", want: "a 1234500 1234;b 1500 500;"},
	{name: "whole numbers, grouped", text: semi + "a;48.944;380\nb;1.986.075;1.000\n", want: "a 48944000 380000;b 1986075000 1000000;"},
	{name: "every digit of a Unix time", text: head + "a,1764246877073569.641\t,1\n", want: "a 1764246877073569641 1000;"},
	{name: "a bad cell", text: head + "a,1,2\nb,#DIV/0!,2\n", want: `a 1000 2000;f: 1 of 2 rows set aside, first line 3: start(us) "#DIV/0!" is not a number`},
	{name: "cut short", text: head + "a,1,2\nb,3", want: "a 1000 2000;f is cut short after 1 row, and the rest is lost; copy it again"},

	{name: "ambiguous comma", text: semi + "a;5;1,234\n", err: "line 2: time(us) \"1,234\" could have a decimal mark"},
	{name: "ambiguous point", text: semi + "a;5;1.234\n", err: "could have a decimal mark"},
	{name: "a text column is no witness", text: semi + "a;1234.5\t;1,234\n", err: "could have a decimal mark"},
	{name: "bare decimal commas", text: head + "a,1234,5,1,2\n", err: "line 2: it has 5 cells"},
	{name: "scientific", text: head + "a,1.76425E+15,1.5\n", err: "lost precision"},
	{name: "fifteen digits", text: head + strings.Repeat("a,1764246877073570,1.5\n", 5), err: "lost precision"},
	{name: "open quote", text: head + "\"a,1,2\nb,3,4\n", err: "never closed"},
	{name: "endless row", text: head + strings.Repeat("a", 2*MaxRow), err: "limit"},
	{name: "missing column", text: "name,time(us)\n", err: "no column start(us)"},
	{name: "column twice", text: "name,start(us),time(us),Name\na,1,2,b\n", err: "two columns"},
	{name: "nothing usable", text: head + "a,x1,2\n", err: "no row can be used"},
	{name: "empty", err: "empty"},
}

func TestReading(t *testing.T) {
	for _, c := range cases {
		for _, r := range []io.Reader{strings.NewReader(c.text), iotest.OneByteReader(strings.NewReader(c.text))} {
			got, err := readAll(r)
			if c.want == "" {
				c.want = "a 1234500 1234;"
			}
			if c.err == "" && (err != nil || got != c.want) || c.err != "" && (err == nil || !strings.Contains(err.Error(), c.err)) {
				t.Errorf("%s: got %q and %v", c.name, got, err)
			}
		}
	}
}

func TestPackedFileCutInsideANumber(t *testing.T) {
	got, err := readAll(io.MultiReader(strings.NewReader(head+"a,1,2\nb,3,40"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if err != nil || !strings.HasPrefix(got, "a 1000 2000;f is cut short") {
		t.Errorf("got %q and %v", got, err)
	}
}

func FuzzReading(f *testing.F) {
	for _, c := range cases {
		f.Add(c.text[:min(len(c.text), 500)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, wholeErr := readAll(strings.NewReader(text))
		if bytewise, err := readAll(iotest.OneByteReader(strings.NewReader(text))); whole != bytewise || (err == nil) != (wholeErr == nil) {
			t.Errorf("read whole it is %q, and byte by byte %q", whole, bytewise)
		}
	})
}

func FuzzParseMicros(f *testing.F) {
	for _, seed := range []string{"0", "-1.0005", ".5", "1764246877073569.640", "8827.472999999998", "6.0e-05", "1E+15", "9e99"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got, ok := ParseMicros(s)
		exact, valid := new(big.Rat), false
		if ok {
			_, valid = exact.SetString(s)
		}
		if !valid {
			return
		}
		off := exact.Sub(exact.Mul(exact, big.NewRat(1000, 1)), big.NewRat(int64(got), 1))
		if off.Abs(off).Cmp(big.NewRat(1, 2)) > 0 {
			t.Errorf("%q gives %d", s, got)
		}
	})
}
