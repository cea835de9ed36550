package load

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
)

// eachSet opens every set that a table of expected values names, and checks each of its rows.
func eachSet(t *testing.T, table, folder string, check func(t *testing.T, job *analysis.Job, got trace.Split, want []string)) {
	t.Helper()
	f, err := os.Open(table)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	rows, err := csv.NewReader(f).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for rows = rows[1:]; len(rows) > 0; {
		n := 1
		for n < len(rows) && rows[n][0] == rows[0][0] {
			n++
		}
		own := rows[:n]
		rows = rows[n:]
		t.Run(own[0][0], func(t *testing.T) {
			job, err := Open(t.Context(), filepath.Join(folder, own[0][0]))
			if err != nil {
				t.Fatal(err)
			}
			var ranks []int
			for _, row := range own {
				rank, _ := strconv.Atoi(row[1])
				ranks = append(ranks, rank)
				check(t, job, splitOf(t, job, rank), row[2:])
			}
			if !slices.Equal(job.Ranks(), ranks) {
				t.Errorf("ranks are %v, want %v", job.Ranks(), ranks)
			}
		})
	}
}

func splitOf(t *testing.T, job *analysis.Job, rank int) trace.Split {
	t.Helper()
	var out struct {
		Ranks []struct {
			Rank int         `json:"rank"`
			Time trace.Split `json:"time_ns"`
		} `json:"ranks"`
	}
	data, err := json.Marshal(job)
	if err == nil {
		err = json.Unmarshal(data, &out)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range out.Ranks {
		if r.Rank == rank {
			return r.Time
		}
	}
	t.Fatalf("rank %d is not among %v", rank, job.Ranks())
	return trace.Split{}
}

func checkSplit(t *testing.T, got trace.Split, cells []string) {
	t.Helper()
	var want trace.Split
	for i, field := range []*time.Duration{&want.Total, &want.Computing, &want.Communication, &want.Copy, &want.Free, &want.Overlapped} {
		n, _ := strconv.ParseInt(cells[i], 10, 64)
		*field = time.Duration(n)
	}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestPublishedKinetoTraces(t *testing.T) {
	eachSet(t, testenv.Shared(t, "expected/kineto-time.csv"), testenv.Shared(t, "traces/kineto"),
		func(t *testing.T, _ *analysis.Job, got trace.Split, want []string) { checkSplit(t, got, want) })
}

func TestAwkwardTraces(t *testing.T) {
	eachSet(t, "testdata/awkward.csv", "testdata/awkward", func(t *testing.T, job *analysis.Job, got trace.Split, want []string) {
		checkSplit(t, got, want)
		if warns := len(job.Warnings()) > 0; warns != (want[6] == "yes") {
			t.Errorf("warnings are %q; should there be any: %s", job.Warnings(), want[6])
		}
	})
}

func TestPublishedAscendCaptures(t *testing.T) {
	eachSet(t, testenv.Shared(t, "expected/ascend.csv"), testenv.Shared(t, "traces/ascend"),
		func(t *testing.T, _ *analysis.Job, got trace.Split, want []string) {
			// The vendor counts copies as free, and rounds its own sums.
			for i, d := range []time.Duration{got.Computing, got.Communication, got.Overlapped, got.Free + got.Copy} {
				if w, _ := sheet.ParseMicros(want[i]); (d - w).Abs() > 25*time.Nanosecond {
					t.Errorf("figure %d is %v, want %v", i, d, w)
				}
			}
		})
}
