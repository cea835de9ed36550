package load_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
)

func TestDoubtfulTablesNameTheirCause(t *testing.T) {
	const header = "rank,step,name,kind,start_us,duration_us\n"
	var rows string
	for step := range 6 { // Unix times from a timer of 10 µs
		rows += fmt.Sprintf("0,%d,forward,compute,%d,4321\n", step, 1764246877073570+5000*int64(step))
	}
	fine := strings.ReplaceAll(rows, "0,4321", "1,4321")
	nested := func(depth int) string {
		name, data := "events.csv", []byte(header+fine)
		for range depth {
			var packed bytes.Buffer
			z := zip.NewWriter(&packed)
			w, _ := z.Create(name)
			_, _ = w.Write(data)
			_ = z.Close()
			name, data = "inner.zip", packed.Bytes()
		}
		return string(data)
	}
	for _, c := range []struct {
		name, content    string
		flops            float64
		refusal, warning string
	}{
		{name: "three.zip", content: nested(3)},
		{name: "four.zip", content: nested(4), refusal: "the limit is 3 archives"},
		{name: "title50.csv", content: strings.Repeat("a title\n", 50) + header + fine},
		{name: "title51.csv", content: strings.Repeat("a title\n", 51) + header + fine, refusal: "51 lines above its header, and the limit is 50"},
		{name: "coarse.csv", content: header + rows, warning: "multiple of 10 µs"},
		{name: "micro.csv", content: header + ",,,,µs,[us]\n" + fine},
		{name: "milli.csv", content: header + ",,,,(ms),ms\n" + fine, refusal: `line 2: it gives the unit of start_us as "(ms)"`},
		{name: "flops.csv", content: header + fine, flops: 1e12},
		{name: "too-many-flops.csv", content: header + fine, flops: 1e15, warning: "--model-flops gives an MFU of"},
	} {
		options := load.Options{Options: analysis.Options{Device: "H100", ModelFlops: c.flops}}
		job, err := options.OpenFS(t.Context(), fstest.MapFS{c.name: {Data: []byte(c.content)}})
		if c.refusal != "" || err != nil {
			if c.refusal == "" || err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s: got %v, want %q", c.name, err, c.refusal)
			}
			continue
		}
		if got := strings.Join(job.Warnings(), "\n"); (got == "") != (c.warning == "") || !strings.Contains(got, c.warning) {
			t.Errorf("%s: the warnings are %q, want %q", c.name, got, c.warning)
		}
		if mfu := job.Utilization().MFU; mfu.Known != (c.flops == 1e12) {
			t.Errorf("%s: MFU is %v", c.name, mfu)
		}
	}
}
