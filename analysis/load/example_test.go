package load_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rankbook/rankbook/analysis/load"
)

func ExampleOpen() {
	job, err := load.Open(context.Background(), "testdata/awkward/late-rank")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.Ranks(), job.StepTime().Median)
	// Output: [0 1] 770µs
}

func ExampleOptions_Demo() {
	job, err := load.Options{Ranks: []int{0, 1}}.Demo(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.Ranks(), job.Synthetic())
	// Output: [0 1] true
}
