package xlsx

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/reports/internal/content"
)

func TestRowsReadBackAsTheyWere(t *testing.T) {
	names := []string{`<b>&"</t></row>`, "=1+1", "_x0041_", "a_x005F_x0041_", "_xyz", "  spaced ", "模型 😀"}
	data := table.New("Names", table.Column{Name: "name"}, table.Column{Name: "time", Unit: table.Duration}, table.Column{Name: "depth", Unit: table.Index})
	for i, name := range names {
		data.Add(name, 1500*time.Microsecond, 2*i)
	}
	data.Add("last", nil, 0)
	b := newBook(content.Settings{}, false)
	b.writeData(t.Context(), dataSheet{name: "Empty", table: data.Head(0)})
	b.writeData(t.Context(), dataSheet{name: "Names", table: data, level: func(r table.Row) int { return r.Int("depth") }, indented: "name"})
	var packed bytes.Buffer
	if err := b.finish(&packed); err != nil {
		t.Fatal(err)
	}
	file, err := excelize.OpenReader(&packed)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := file.GetRows("Names")
	if err != nil || len(rows) != len(names)+2 {
		t.Fatalf("got %q, %v", rows, err)
	}
	for i, name := range names {
		level, _ := file.GetRowOutlineLevel("Names", i+2)
		if !slices.Equal(rows[i+1][:2], []string{name, "1.500"}) || int(level) != min(2*i, 7) {
			t.Errorf("row %d is %q at level %d, want %q", i+2, rows[i+1], level, name)
		}
	}
	if empty, _ := file.GetRows("Empty"); len(empty) != 2 || empty[1][0] != "No rows." {
		t.Errorf("the empty sheet holds %q", empty)
	}
}
