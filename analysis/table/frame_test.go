package table_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/table"
)

func kernels() *table.Table {
	t := table.New("Kernels", table.Column{Name: "rank", Unit: table.Index}, table.Column{Name: "bound"}, table.Column{Name: "time", Unit: table.Duration})
	t.Add(0, "memory", 10)
	t.Add(0, "memory", 40)
	t.Add(0, "mma", 20)
	t.Add(1, "memory", 30)
	t.Add(2, "mma", table.Unknown[int]("it was cut off"))
	return t
}

func ExampleGroups_Pivot() {
	fmt.Println(kernels().Known("time").Group("rank").Pivot("bound", table.Sum("time")))
	// Output:
	// Kernels, sum time by bound
	// Rank  memory    mma
	//    0   50 ns  20 ns
	//    1   30 ns      0
	// Left out: 1 row with unknown time.
}

func TestReshaping(t *testing.T) {
	k := kernels()
	hosts := table.New("Hosts", table.Column{Name: "rank", Unit: table.Index}, table.Column{Name: "time", Unit: table.Duration})
	hosts.Add(1, 7)
	hosts.Add(1.0, 8)
	hosts.Add(nil, 9)
	for name, c := range map[string]struct {
		got        *table.Table
		want, note string
	}{
		// Rank 0 has 10, 20 and 40: the 75th percentile lies halfway between the last two.
		"aggregates": {k.Group("rank").Aggregate(table.RowCount(), table.Sum("time"), table.Min("time"), table.Max("time").As("top"), table.Median("time"), table.Quantile("time", 0.75)),
			"rank,rows,sum_time_ns,min_time_ns,top_ns,median_time_ns,p75_time_ns 0,3,70,10,40,20,30 1,1,30,30,30,30,30 2,1,,,,,", ""},
		"one group": {k.Known("time").Group().Aggregate(table.Mean("time_ns"), table.Max("bound"), table.Sum("bound")), "mean_time_ns,max_bound,sum_bound 25,mma,", "Left out: 1 row with unknown time."},
		"pivot":     {k.Group("bound").Pivot("rank", table.Mean("time")), "bound,0_ns,1_ns,2_ns memory,25,30, mma,20,,", ""},
		"join":      {k.Join(hosts, "rank"), "rank,bound,time_ns,time_2_ns 1,memory,30,7 1,memory,30,8", "Left out: 4 of 5 rows, whose rank the other table lacks."},
		"left join": {hosts.LeftJoin(k, "rank"), "rank,time_ns,bound,time_2_ns 1,7,memory,30 1,8,memory,30 ,9,,", ""},
		"derive": {k.Where("bound", "mma").Derive("half", table.Number, func(r table.Row) any { return r.Float("time") / 2 }).Rename("bound", "by"),
			"rank,by,time_ns,half 0,mma,20,10 2,mma,,", ""},
		"replace":     {k.Head(1).Derive("bound", table.Text, func(r table.Row) any { return r.Text("bound")[:1] }), "rank,bound,time_ns 0,m,10", ""},
		"join by key": {hosts.Head(1).Join(k.Rename("time", "time_ns"), "rank"), "rank,time_ns,bound,time_ns_2_ns 1,7,memory,30", ""},
		"replace by key": {k.Head(1).Derive("time_ns", table.Duration, func(table.Row) any { return 1 }).Rename("time", "a_ns").
			Derive("a", table.Duration, func(table.Row) any { return 2 }),
			"rank,bound,a_ns 0,memory,2", ""},
		"by heading":   {k.Rename("time", "time_ns").SortDesc("time").Head(1), "rank,bound,time_ns 0,memory,40", ""},
		"wrong case":   {k.Where("bound", "Memory").Select("rank"), "rank", `No row has bound "Memory"; did you mean "memory"?`},
		"one mistyped": {k.Where("bound", "memroy", "gp", "mma").Select("rank"), "rank 0 2", `No row has bound "memroy"; did you mean "memory"?`},
		"absent":       {k.Where("rank", 9).Select("rank"), "rank", `No row has rank "9"; it has "0", "1", "2".`},
		"filtered":     {k.Filter(func(table.Row) bool { return false }).GroupBy("rank"), "rank,time_ns", "The filter keeps none of 5 rows."},
	} {
		var csv strings.Builder
		if err := c.got.WriteCSV(&csv); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(strings.Fields(csv.String()), " "); got != c.want || c.got.Note != c.note {
			t.Errorf("%s: got %s (%s), want %s (%s)", name, got, c.got.Note, c.want, c.note)
		}
	}
	if got := k.Rename("time", "time_ns").Group().Aggregate(table.Mean("time_ns")).Columns()[0].Title; got != "Mean time" {
		t.Errorf("a heading is %q", got)
	}
	if k.String() != kernels().String() {
		t.Errorf("the table changed:\n%s", k)
	}
}

func TestMistakesPanicWithTheirCause(t *testing.T) {
	many := table.New("", table.Column{Name: "key"}, table.Column{Name: "n"})
	for n := range 5000 {
		many.Add("same", n)
	}
	for want, mistake := range map[string]func(){
		"0.99 for the 99th":     func() { table.Quantile("time", 99) },
		"has no column \"tim\"": func() { kernels().Group("rank").Aggregate(table.Sum("tim")) },
		"columns to join on":    func() { kernels().Join(kernels()) },
		"already":               func() { kernels().Rename("rank", "time") },
		`"time_ns" already`:     func() { kernels().Rename("time", "a").Rename("rank", "time_ns").Rename("a", "time") },
		"25,000,000 rows":       func() { many.Join(many, "key") },
		"5,000 values":          func() { many.Group().Pivot("n", table.RowCount()) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got %s, want %s", got, want)
				}
			}()
			mistake()
		}()
	}
}
