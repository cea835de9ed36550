package ipynb

import (
	"bytes"
	"io"
	"testing"
)

// A notebook that opens can be saved, opened again and shown.
func FuzzNotebook(f *testing.F) {
	f.Add(`{"nbformat":4,"nbformat_minor":5,"metadata":{},"cells":[
{"cell_type":"markdown","metadata":{},"source":["# T\n","![a](attachment:a)"],"attachments":{"a":{"image/png":"AA=="}}},
{"cell_type":"code","metadata":{"tags":["parameters"]},"source":"x := \"a\" // b","execution_count":1,"outputs":[
{"output_type":"stream","name":"stdout","text":"a"},{"output_type":"display_data","metadata":{},"data":{"text/html":["<b>"]}}]}]}`)
	f.Add(`{"nbformat":4,"cells":[null]}`)
	f.Add(`{"nbformat":4,"cells":[{"cell_type":"code","outputs":[null]}]}`)
	f.Fuzz(func(t *testing.T, file string) {
		notebook, err := Parse([]byte(file))
		if err != nil {
			return
		}
		var saved bytes.Buffer
		if err := notebook.Write(&saved); err != nil {
			t.Fatal(err)
		}
		again, err := Parse(saved.Bytes())
		if err != nil || len(again.Cells) != len(notebook.Cells) {
			t.Fatalf("saved as %s, which gives %v", &saved, err)
		}
		if err := notebook.WriteHTML(io.Discard, Page{}); err != nil {
			t.Fatal(err)
		}
	})
}
