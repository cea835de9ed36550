package kineto

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/rankbook/rankbook/analysis/load/internal/unpack"
)

func between(middle string) string {
	return strings.TrimSuffix(file("", x("kernel", "first", 7, 7e6, 1, ""), middle, x("kernel", "last", 7, 7e6+20, 1, "")), "}") +
		`,"distributedInfo":{"rank":3}}`
}

func TestInvalidJSON(t *testing.T) {
	named := func(name string) string { return x("kernel", name, 7, 7e6+10, 1, "") }
	with := func(args string) string { return x("kernel", "k", 7, 7e6+10, 1, args) }
	timed := func(start, dur string) string { return x("kernel", "k", 7, start, dur, "") }
	const lost, impossible = "could not be read in 1 place", "1 device event with impossible times"
	for _, c := range []struct{ event, name, warning string }{
		{named(`a\"b\\\u00e9\ud83d\ude00\/`), `a"b\é😀/`, ""},
		{named(`a\", \"b\": \"c\"}`), `a", "b": "c"}`, ""},
		{named("a\nb\x00"), "a\nb\x00", "control characters"},
		{named(`f("x", "y")`), `f("x", "y")`, "unescaped quotes"},
		{named(`odd " one`), `odd " one`, "unescaped quotes"},
		{named(`"wrapped"`), `"wrapped"`, "unescaped quotes"},
		{named(`d["k"] = {"a": "b"} or so`), `d["k"] = {"a": "b"} or so`, "unescaped quotes"},
		{named(`C:\lib\train.py`), `C:\lib\train.py`, "unescaped backslashes"},
		{named(`C:\users\`), `C:\users\`, "unescaped backslashes"},
		{with(`"a": ,"b":1`), "k", "empty values"},
		{with(`"a":`), "k", "empty values"},
		{with(`"a":NaN,"b":-Infinity,"c":[inf,-nan]`), "k", "NaN or N/A"},
		{with(`"grid": N/A`), "k", "NaN or N/A"},
		{with(`"a":1,`), "k", "stray commas"},
		{with(`"a":["say "hi" now","x"]`), "k", "unescaped quotes"},
		{with(`"a":null,"b":true,"c":1e-3,"d":{"name":"inner","ts":5}`), "k", ""},
		{"{\r\n\t\"args\" : { } , \"dur\" : \"1\" , \"ts\":7.00001E6,\"name\":\"k\",\"cat\":\"kernel\",\"ph\":\"X\" }", "k", ""},
		{`{"ph":"X","cat":"kernel","ts":7000010 7,"args":{"name":"x"}}`, "", lost},
		{strings.Repeat("\x00", 5000), "", lost},
		{`17`, "", lost},
		{named("a" + strings.Repeat("\x00", 64)), "a" + strings.Repeat("\x00", 64), "64 B of it is zeros"},
		{`{"ph":"X","cat":"kernel","name":"torn1,"ts":7000010,"dur":1,"args":{"a":"b","c":1}}`, "", lost},
		{timed("0", "0"), "", impossible},
		{timed("0", "7000010"), "", impossible},
		{timed("-5", "1"), "", impossible},
		{timed("7000010", "-1"), "", impossible},
		{timed("7000010", "18446744073709551"), "", impossible},
		{timed("1e15", "1"), "", impossible},
		{timed("1e400", "1"), "", impossible},
		{timed("null", "1"), "", impossible},
		{timed("NaN", "1"), "", impossible},
		{x("cpu_op", "f", 1, 7e6, -3, ""), "", "1 host event with impossible times"},
	} {
		for _, in := range []io.Reader{strings.NewReader(between(c.event)), iotest.OneByteReader(strings.NewReader(between(c.event)))} {
			r, err := readFirst(t.Context(), in, "t.json")
			if err != nil {
				t.Errorf("%q: %v", c.event, err)
				continue
			}
			var names []string
			for i := range r.Events.Len() {
				names = append(names, r.Name(i))
			}
			want := strings.Replace("first|"+c.name+"|last", "||", "|", 1)
			warnings := strings.Join(r.Warnings, "\n")
			if got := strings.Join(names, "|"); got != want || r.ID != 3 || !strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
				t.Errorf("%q: got %q, rank %d and %q; want %q and %q", c.event, got, r.ID, warnings, want, c.warning)
			}
		}
	}
}

func TestDamagedHeader(t *testing.T) {
	for _, header := range []string{
		`"INFO":["said "hello" twice","and "a", "b" too"],`, `"traceName":"C:\logs\",`, `"note":"a "b" c",`, `"x":,`, `"x":{{{:,`, `junk `,
	} {
		r := read(t, file(header+`"distributedInfo":{"rank":3},`, launched("k", 1, 5)))
		if r.ID != 3 || len(r.Warnings) != 1 {
			t.Errorf("%s: rank %d, warnings %q", header, r.ID, r.Warnings)
		}
	}
}

func TestTraceShiftedToZero(t *testing.T) {
	r := read(t, file("", x("kernel", "a", 7, 0, 5000, ""), x("kernel", "b", 7, 6000, 10, "")))
	same(t, 2, r.Events.Len())
	same(t, nil, r.Warnings)
}

func TestEventsFarFromTheHost(t *testing.T) {
	const wrapped = 1 << 32 // microseconds, some 71 minutes
	near := []string{launched("a", 1, 10), launched("b", 1, 20), launched("c", 1, 30)}
	far := x("kernel", "far", 7, 50, wrapped, "")
	for name, c := range map[string]struct {
		more []string
		want int
	}{
		"a wrapped counter":      {[]string{far}, 3},
		"a hang while recording": {[]string{far, x("cuda_runtime", "cudaDeviceSynchronize", 1, 40, wrapped+99, "")}, 4},
	} {
		if r := read(t, file("", append(c.more, near...)...)); r.Events.Len() != c.want || (len(r.Warnings) == 1) != (c.want == 3) {
			t.Errorf("%s: %d events and %q", name, r.Events.Len(), r.Warnings)
		}
	}
}

func TestCutAnywhere(t *testing.T) {
	whole := between(x("kernel", `a "b" c`, 7, 7e6+10, 1, `"grid":[1,2,3]`))
	for n := len(`{"traceEvents":[`); n < len(whole); n++ {
		r, err := readFirst(t.Context(), strings.NewReader(whole[:n]), "t.json")
		want := strings.Count(whole[:n], "}}")
		switch {
		case want == 0 && !errors.Is(err, ErrNoDeviceEvents):
			t.Fatalf("cut at %d: %v", n, err)
		case want == 0:
		case err != nil || r.Events.Len() != want || !strings.Contains(r.Warnings[0], "cut off"):
			t.Fatalf("cut at %d: got %+v, %v; want %d events and a warning", n, r, err, want)
		}
	}
}

func TestDamagedGzip(t *testing.T) {
	var events []string
	for i := range 3000 {
		events = append(events, launched("k", 1, 7*i+1))
	}
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, _ = io.WriteString(z, file("", events...))
	z.Close()
	all := packed.Bytes()
	wrongSum := bytes.Clone(all)
	wrongSum[len(all)-6]++
	for _, c := range []struct {
		data        []byte
		least, most int
		warning     string
	}{
		{all[:len(all)/2], 1300, 1700, "the compressed stream is cut off after"},
		{all[:len(all)-3], 3000, 3000, "every event counts"},
		{wrongSum, 3000, 3000, "any figure may be wrong"},
	} {
		in, err := unpack.Open(bytes.NewReader(c.data))
		if err != nil {
			t.Fatal(err)
		}
		r, err := readFirst(t.Context(), in, "t.json.gz")
		in.Close()
		if err != nil {
			t.Fatal(err)
		}
		if n := r.Events.Len(); n < c.least || n > c.most || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], c.warning) {
			t.Errorf("got %d events and %q; want %q", n, r.Warnings, c.warning)
		}
	}
}

func TestTwoTracesInOneFile(t *testing.T) {
	one := file("", launched("k", 1, 5))
	same(t, nil, read(t, one+strings.Repeat("\x00", 4096)).Warnings)
	if r := read(t, one+"\n"+one); len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "more follows") {
		t.Errorf("warnings: %q", r.Warnings)
	}
}

type endless string

func (e endless) Read(b []byte) (int, error) {
	n := 0
	for n+len(e) <= len(b) || n == 0 {
		n += copy(b[n:], e)
	}
	return n, nil
}

func TestRefusals(t *testing.T) {
	start := `{"traceEvents":[` + launched("k", 1, 5) + ","
	then := func(head, filler string) io.Reader {
		return io.MultiReader(strings.NewReader(start+head), endless(strings.Repeat(filler, 64)))
	}
	broken := errors.New("input/output error")
	for name, c := range map[string]struct {
		in   io.Reader
		want error
	}{
		"empty":             {strings.NewReader(""), ErrNotTrace},
		"text":              {strings.NewReader("hello"), ErrNotTrace},
		"other object":      {strings.NewReader(`{"a":[1]}`), ErrNotTrace},
		"other array":       {strings.NewReader(`[{"a":1},2]`), ErrNotTrace},
		"empty array":       {strings.NewReader(`[]`), ErrNotTrace},
		"no events":         {strings.NewReader(`{"traceEvents":[]}`), ErrNoDeviceEvents},
		"cut in the header": {strings.NewReader(`{"deviceProperties":[{"id":`), ErrNoDeviceEvents},
		"host only":         {strings.NewReader(file("", op("f", 1, 1, 1))), ErrNoDeviceEvents},
		"deep":              {then(`{"args":`, "["), ErrLimit},
		"long string":       {then(`{"name":"`, "a"), ErrLimit},
		"long event":        {then(`{"name":`, " "), ErrLimit},
		"all damage":        {then("", `{"ph"::`), ErrLimit},
		"failing disk":      {io.MultiReader(strings.NewReader(start), iotest.ErrReader(broken)), broken},
	} {
		_, err := readFirst(t.Context(), c.in, "a\x1b.json")
		if !errors.Is(err, c.want) || !strings.HasPrefix(err.Error(), `a\x1b.json: `) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := readFirst(ctx, then("", " "), "t.json"); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

func TestSniff(t *testing.T) {
	for head, want := range map[string]bool{
		"\n{\"traceEvents\":[": true, `{"metadata":{},"deviceProperties":[`: true, `[{"ph":"X","pid":1`: true,
		``: false, `{"schema":"1.0.1","nodes":[`: false, `[1,2]`: false, `a,"traceEvents"`: false,
	} {
		if Sniff([]byte(head)) != want {
			t.Errorf("Sniff(%q) is not %v", head, want)
		}
	}
}

func TestMergedRanksAreToldOf(t *testing.T) {
	kernel := func(process string) string {
		return `{"ph":"X","cat":"kernel","name":"k","pid":` + process + `,"tid":7,"ts":` + strings.Repeat("1", len(process)) + `,"dur":5,"args":{"device":0}}`
	}
	if w := read(t, file("", kernel("0"), kernel(`"0"`))).Warnings; len(w) > 0 {
		t.Errorf("one process: %q", w)
	}
	if w := read(t, file("", kernel("0"), kernel("1000"))).Warnings; len(w) != 1 || !strings.Contains(w[0], "merged") {
		t.Errorf("two processes: %q", w)
	}
}

func TestRepeatedAndPairedEventsAreNamed(t *testing.T) {
	first, beside := x("kernel", "a", 7, 100, 50, `"correlation":1`), x("kernel", "a", 8, 100, 50, `"correlation":1`)
	pair := `{"ph":"B","cat":"kernel","name":"b","pid":1,"tid":7,"ts":200},{"ph":"E","pid":1,"tid":7,"ts":250}`
	r := read(t, file("", first, beside, first, pair))
	warnings := strings.Join(r.Warnings, "; ")
	if r.Events.Len() != 2 || !strings.Contains(warnings, "repeats of 1 device event") || !strings.Contains(warnings, "begin and end") {
		t.Errorf("%d events and the warnings %q", r.Events.Len(), warnings)
	}
}
