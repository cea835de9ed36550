package profiletime_test

import (
	"context"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/trace"
)

func ExampleModel() {
	files := fstest.MapFS{"events.csv": {Data: []byte(`rank,step,name,kind,start_us,duration_us,collective,group
0,1,backward,compute,0,500,,
0,1,gradients,comm,400,600,all_reduce,0 1
1,1,backward,compute,0,800,,
1,1,gradients,comm,800,200,all_reduce,0 1
`)}}
	job, err := load.Options{}.OpenFS(context.Background(), files)
	if err != nil {
		log.Fatal(err)
	}
	for _, rank := range job.ProfileTime().Ranks {
		dp, _ := rank.PerStep.Cost(trace.DP)
		fmt.Printf("rank %d: total %v, wait %v, overlap %v\n", rank.ID, dp.Total, dp.Wait, dp.Overlap)
	}
	// Output:
	// rank 0: total 600µs, wait 400µs, overlap 100µs
	// rank 1: total 200µs, wait 0s, overlap 0s
}
