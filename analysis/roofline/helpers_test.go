package roofline

import (
	"encoding/csv"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/trace"
)

// op builds an operator from arguments such as "bf16[4,8] True - list[2,3][5] > fp32[4]".
// A dash is an absent argument, outputs follow the arrow, and a tensor may end in "/strides" or "@format".
func op(name, args string) *trace.Op {
	o := &trace.Op{Name: name}
	to := &o.Inputs
	for word := range strings.FieldsSeq(args) {
		if word == ">" {
			to = &o.Outputs
		} else {
			*to = append(*to, parseArg(word))
		}
	}
	return o
}

func parseArg(word string) (a trace.Arg) {
	word, a.Format, _ = strings.Cut(word, "@")
	word, strides, _ := strings.Cut(word, "/")
	kind, dims, _ := strings.Cut(word, "[")
	for t := trace.UnknownType; t <= trace.Complex128; t++ {
		if kind == t.String() {
			a.Type, a.Dims, a.Strides = t, integers(dims), integers(strides)
			return a
		}
	}
	if kind == "list" {
		for one := range strings.SplitSeq(dims, "[") {
			a.List = append(a.List, integers(one))
		}
	} else if word != "-" {
		a.Value = word
	}
	return a
}

func integers(s string) (list []int64) {
	for word := range strings.SplitSeq(strings.Trim(s, "[]"), ",") {
		if n, err := strconv.ParseInt(word, 10, 64); err == nil {
			list = append(list, n)
		}
	}
	return list
}

// rows reads a CSV file from testdata, keyed by its header.
func rows(t *testing.T, name string) (all []map[string]string) {
	t.Helper()
	f, err := os.Open("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	records, err := csv.NewReader(f).ReadAll()
	if err != nil || len(records) < 2 {
		t.Fatalf("%s: %d records, %v", name, len(records), err)
	}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, key := range records[0] {
			row[key] = record[i]
		}
		all = append(all, row)
	}
	return all
}
