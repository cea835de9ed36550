package table_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/table"
)

func sample() *table.Table {
	t := table.New("Waits",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "group"},
		table.Column{Name: "wait", Unit: table.Duration},
		table.Column{Name: "hidden_share", Unit: table.Share},
	)
	t.Add(0, "tp", 1500*time.Microsecond, 0.25)
	t.Add(1, "dp", table.Unknown[time.Duration]("one member present"), math.NaN())
	t.Add(2, "tp", table.Known(2*time.Second), 0.5)
	return t
}

func ExampleTable() {
	fmt.Println(sample().SortDesc("wait"))
	// Output:
	// Waits
	// Rank  Group     Wait  Hidden share
	//    2  tp      2.00 s         50.0%
	//    0  tp     1.50 ms         25.0%
	//    1  dp           –             –
	// – is unknown: one member present
}

func ExampleTable_GroupBy() {
	for row := range sample().Where("group", "tp").GroupBy("group").Rows() {
		fmt.Println(row.Text("group"), row.Duration("wait"))
	}
	// Output: tp 2.0015s
}

func TestSumsNeverHideAnUnknownOrAddShares(t *testing.T) {
	all := sample().GroupBy()
	if all.Has("hidden_share") || all.Has("rank") {
		t.Errorf("columns that cannot be added were kept: %v", all.Columns())
	}
	if all.Row(0).Value("wait").Known() || sample().Sum("wait").Known() {
		t.Error("a sum with an unknown part is known")
	}
}

func TestSavedForms(t *testing.T) {
	table := sample().Head(2)
	table.Add(-3, "=HYPERLINK(1)", time.Duration(-5), 1)
	var csv strings.Builder
	if err := table.WriteCSV(&csv); err != nil {
		t.Fatal(err)
	}
	if want := "rank,group,wait_ns,hidden_share\n0,tp,1500000,0.25\n1,dp,,\n-3,'=HYPERLINK(1),-5,1\n"; csv.String() != want {
		t.Errorf("CSV is\n%s\nwant\n%s", &csv, want)
	}
	got, err := json.Marshal(table.Where("rank", 1))
	if want := `[{"rank":1,"group":"dp","wait_ns":null,"hidden_share":null}]`; err != nil || string(got) != want {
		t.Errorf("JSON is %s, %v; want %s", got, err, want)
	}
}

func TestNamesStayText(t *testing.T) {
	names := table.New("<b>", table.Column{Name: "name", Unit: table.Name})
	names.Add("</td><script>\x1b[2J" + strings.Repeat("x", 10000))
	if html := names.HTML(); strings.Contains(html, "<script") || strings.Contains(html, "<b>") {
		t.Errorf("markup came through: %.300s", html)
	}
	if text := names.String(); strings.Contains(text, "\x1b") || len(text) > 200 {
		t.Errorf("text is %.300q", text)
	}
}

func TestAMissingColumnNamesTheOthers(t *testing.T) {
	defer func() {
		if message := fmt.Sprint(recover()); !strings.Contains(message, "rank, group, wait") {
			t.Errorf("message is %q", message)
		}
	}()
	sample().Sort("wiat")
}
