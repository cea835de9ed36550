package charts_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/charts"
)

func ExampleBounds() {
	job, err := load.Demo(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	// In a notebook, a cell that ends in a chart shows it.
	image := charts.Bounds(job, 13).SVG()
	fmt.Println(strings.Contains(image, "mean of all"))
	// Output: true
}

func ExampleBars() {
	t := table.New("Step time by batch size", table.Column{Name: "batch", Unit: table.Index}, table.Column{Name: "step", Unit: table.Duration})
	fmt.Println(charts.Bars(t, "batch", "step"))
	t.Add(8, 410*time.Millisecond)
	t.Add(16, 760*time.Millisecond)
	fmt.Println(charts.Bars(t, "batch", "step").Titled("Twice the batch takes less than twice the time"))
	// Output:
	// Step time by batch size: The table has no rows.
	// Chart: Twice the batch takes less than twice the time
}
