package diagnose_test

import (
	"context"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/load"
)

// open returns two steps of two ranks. Rank 0 computes for 100 ms, and rank 1 for the given time.
func open(milliseconds int) *analysis.Job {
	rows := "rank,step,name,kind,start_us,duration_us,collective,group\n"
	for step := range 2 {
		start, end := step*(milliseconds+2), (step+1)*(milliseconds+2)
		for rank, work := range []int{100, milliseconds} {
			rows += fmt.Sprintf("%d,%d,layers,compute,%d,%d,,\n", rank, step, 1000*start, 1000*work)
			rows += fmt.Sprintf("%d,%d,gradients,comm,%d,%d,all_reduce,0 1\n", rank, step, 1000*(start+work), 1000*(end-start-work))
		}
	}
	job, err := load.Options{}.OpenFS(context.Background(), fstest.MapFS{"events.csv": {Data: []byte(rows)}})
	if err != nil {
		log.Fatal(err)
	}
	return job
}

func ExampleFinding() {
	f := open(130).Diagnosis()[0]
	fmt.Println(f.Kind, f.Ranks, f.Saving)
	fmt.Println(f.Title)
	// Output:
	// slow_rank [1] 30ms
	// One accelerator holds up the rest
}

func ExampleAccount() {
	for _, line := range open(130).Account()[1:] {
		fmt.Println(line.Name+":", line.Time)
	}
	// Output:
	// computing that cannot be counted: 115ms
	// exposed dp transfer: 2ms
	// waiting for a slower rank: 15ms
}

func ExamplePath() {
	job := open(130)
	path, err := job.CriticalPath(job.TypicalStep())
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range path.Segments {
		fmt.Println("rank", s.Rank, s.Operator, s.Duration)
	}
	// Output:
	// rank 1 layers 130ms
	// rank 1 dp all_reduce 2ms
}

func ExampleChange() {
	job := open(130)
	fmt.Println(job.StepTime().Mean, job.WhatIf(diagnose.Change{NoStragglers: true, Communication: 0.5}).Value)
	// Output: 132ms 101ms
}

func ExampleComparison() {
	c, err := analysis.Compare(open(100), open(130))
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range c.ByDimension {
		fmt.Println(p.Name, p.Change)
	}
	// Output:
	// (computing) 15ms
	// dp 15ms
}
