package kineto

import (
	"bytes"
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

// FuzzRead holds that any input gives an error or a sound rank, however it is split into reads.
func FuzzRead(f *testing.F) {
	f.Add([]byte(between(x("kernel", `f("x", "y") \z`, 7, 7e6+10, 1, `"a":,"grid":[1,2,NaN]`))))
	f.Add([]byte(file(`"baseTimeNanoseconds":17,"deviceProperties":[{"id":1,"name":"A"}],"distributedInfo":{"rank":1,"world_size":4,"pg_config":[{"pg_name":"5","pg_size":4,"ranks":"[0, 1, ..., 3]"}]},`,
		mark("ProfilerStep#1", 1, 1, 900), x("python_function", "a.py(1): f", 1, 2, 800, ""),
		op("aten::mm", 1, 10, 9, sequence(1, 0), `"Input Dims":[[2,3],[[4]]],"Input type":["float","TensorList"],"External id":3`), launched("a", 1, 11),
		op("autograd::engine::evaluate_function: B", 2, 30, 90, sequence(1, 1)),
		op("record_param_comms", 2, 40, 9, `"Collective name":"send","Rank":1,"dtype":"Float","In msg nelems":4,"Process Group Name":"5"`),
		mark("nccl:coalesced", 2, 50, 9), launched("b", 2, 51), x("gpu_memcpy", "c", 7, 99, 1, `"External id":3,"bytes":5`))))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := readFirst(t.Context(), bytes.NewReader(data), "t.json")
		again, errAgain := readFirst(t.Context(), iotest.OneByteReader(bytes.NewReader(data)), "t.json")
		if (err == nil) != (errAgain == nil) || !reflect.DeepEqual(r, again) {
			t.Fatalf("whole: %+v, %v\nbyte by byte: %+v, %v", r, err, again, errAgain)
		}
		if err == nil {
			if err := r.Check(); err != nil {
				t.Fatal(err)
			}
		}
	})
}

var number = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$`)

// FuzzValue holds the scanner and its decoders to the standard library on all that is valid.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{
		`"a\u00e9\ud83d\ude00\ud83d\n\\"`, `{"a":[1,{"b":"}\""}],"c":null}`, `1712195495519689.047`, `-0.0005`, `0.00049`, `1.7121954955196890E15`,
		`9223372036854775.807`, `12345678901234567890123e-12`, `1712195495519689.04750000001`, `0e999`, `134.0`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = bytes.TrimSpace(data)
		if !json.Valid(data) || !utf8.Valid(data) {
			return
		}
		s := scanner{buf: append(bytes.Clone(data), ','), final: true}
		if s.value('}', 0); s.fault != tooDeep && (s.fault != noFault || s.flaws != 0 || s.pos != len(data)) {
			t.Fatalf("scanned to %d of %d with fault %d and flaws %b", s.pos, len(data), s.fault, s.flaws)
		}
		var want string
		if got, found := raw(data).decode(); json.Unmarshal(data, &want) == nil && (got != want || found != 0) {
			t.Fatalf("got %q with flaws %b, want %q", got, found, want)
		}
		if number.Match(data) {
			want, _ := exact(string(data), 3)
			got, ok := raw(data).microseconds()
			if ok && want.Cmp(big.NewInt(int64(got))) != 0 || !ok && want.CmpAbs(big.NewInt(math.MaxInt64-20)) < 0 {
				t.Fatalf("got %d, %v; want %v", got, ok, want)
			}
		}
	})
}
