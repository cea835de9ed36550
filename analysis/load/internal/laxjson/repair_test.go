package laxjson

import (
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

var repairs = map[string]string{
	`{"a": "say "hi", then go", "b": 1}`:                         `{"a": "say \"hi\", then go", "b": 1}`,
	"[\"a\tb\"]":                                                 `["a\tb"]`,
	`["C:\users\train", "\"\u00e9\\"]`:                           `["C:\\users\\train", "\"é\\"]`,
	`{"dir": "C:\runs\", "n": 1}`:                                `{"dir": "C:\\runs\\", "n": 1}`,
	`{"a":,"b":N/A,"c":}`:                                        `{"a": null, "b": null, "c": null}`,
	"// note\n{\"a\\\"#,]\": [NaN,-Infinity,-1e5,true,],}":       `{"a\"#,]": [null, null, -1e5, true]}`,
	"```json\n{\"a\": \"x\", # one\n\"b\": \"y\" // two\n}\n```": `{"a": "x", "b": "y"}`,
}

func decoded(t *testing.T, r io.Reader) (v any) {
	t.Helper()
	data, err := io.ReadAll(r)
	if err != nil || json.Unmarshal(data, &v) != nil {
		t.Fatalf("%q is not JSON; error %v", data, err)
	}
	return v
}

func TestRepair(t *testing.T) {
	for in, want := range repairs {
		for _, r := range []io.Reader{strings.NewReader(in), iotest.OneByteReader(strings.NewReader(in))} {
			if got := decoded(t, Repair(r)); !reflect.DeepEqual(got, decoded(t, strings.NewReader(want))) {
				t.Errorf("%s became %v", in, got)
			}
		}
	}
}

func FuzzRepairLeavesJSONAlone(f *testing.F) {
	for in, want := range repairs {
		f.Add(in)
		f.Add(want)
	}
	f.Fuzz(func(t *testing.T, in string) {
		var want any
		if len(in) > 1<<10 || !utf8.ValidString(in) || json.Unmarshal([]byte(in), &want) != nil {
			_, _ = io.Copy(io.Discard, Repair(strings.NewReader(in))) // it must only end
		} else if got := decoded(t, Repair(strings.NewReader(in))); !reflect.DeepEqual(got, want) {
			t.Errorf("%s became %v", in, got)
		}
	})
}
