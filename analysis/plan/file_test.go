package plan

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestAVersion1FileStaysReadable(t *testing.T) {
	got, err := ReadInputs("testdata/v1.yaml")
	want := Inputs{
		Target:        Target{Device: "H200", DevicesPerNode: 8, GrowBatch: true, MeasuredMicrobatches: 8},
		TokensPerStep: 262144, TotalTokens: 2e12, Throughput: 5e5,
		Start: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Deadline: time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC),
		Checkpoints: 0.02, Evaluation: 0.01, Restarts: 0.03, Currency: "USD", Prices: map[string]float64{"H100": 2.5, "H200": 3.1},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	for lines, want := range map[string]Inputs{
		"total_tokens: 1.5T":          {TotalTokens: 1.5e12},
		"total_tokens: 300 B":         {TotalTokens: 3e11},
		"total_tokens: 4,194,304":     {TotalTokens: 4194304},
		"total_tokens: 1_000":         {TotalTokens: 1000},
		`total_samples: "4e6"`:        {TotalSamples: 4e6},
		"total_tokens:\nprices:":      {},
		"deadline: 12 weeks":          {Days: 84},
		"deadline: 90d\r\nprice: 2\r": {Days: 90, Price: 2},
		"restarts: 0\ngrow_batch: No": {},
		"restarts: 2.5 %":             {Restarts: 0.025},
		"target_device: ours.yaml":    {Target: Target{Device: filepath.Join("plans", "ours.yaml")}},
		"prices: {ours.yaml: 1}\n---": {Prices: map[string]float64{filepath.Join("plans", "ours.yaml"): 1}},
	} {
		if got, err := parseInputs([]byte("\ufeffversion: 1\n"+lines+"\n"), "plans"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v; want %+v", lines, got, err, want)
		}
	}
}

func TestAnErrorNamesTheLineAndTheKey(t *testing.T) {
	const v1 = "version: 1\n"
	for file, want := range map[string]string{
		"":                                             "it holds no keys",
		"price: 2":                                     "version is missing",
		"novel: 1\nversion: 2":                         "line 2: version: this rankbook reads version 1",
		v1 + "price: -2":                               `line 2: price: "-2" will not do; give a number above zero`,
		v1 + "price: 2,500":                            "line 2: price:", // two and a half, or thousands
		v1 + "price: .nan":                             "line 2: price:",
		v1 + "prices:\n  H100: free":                   "line 3: prices.H100:",
		v1 + "prices: {H100: 2,50}":                    "line 2: prices.50:",
		v1 + "prices: 2":                               "line 2: prices: give a line for each device",
		v1 + "total_token: 5":                          "line 2: total_token: there is no such key",
		v1 + "total_tokens: [1]":                       "line 2: total_tokens: give a single value",
		v1 + "restarts: 0.5":                           "line 2: restarts:", // half, or half a percent
		v1 + "deadline: 01/02/2030":                    "line 2: deadline:",
		v1 + "deadline: 90":                            "line 2: deadline:",
		v1 + "devices_per_node: 1.5":                   "line 2: devices_per_node:",
		v1 + "price: 1\nprice: 2":                      "line 3: price: it is also on line 2",
		v1 + "---\nprice: 2":                           "line 3: a second document",
		v1 + "price: 1\n\tcurrency: X":                 "line ",
		v1 + "restarts: 60%\nevaluation: 40%":          "line 3: evaluation: checkpoints, evaluation and restarts",
		v1 + "tokens_per_step: 5\ntotal_samples: 9":    "line 3: total_samples: the plan counts in both",
		v1 + "start: 2030-02-01\ndeadline: 2030-02-01": "line 3: deadline: the deadline, 2030-02-01, is not after the start",
	} {
		if _, err := parseInputs([]byte(file), "."); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", file, err, want)
		}
	}
}

func TestCheckRefusesWhatIsNotPossible(t *testing.T) {
	for _, in := range []Inputs{
		{Price: -1}, {Prices: map[string]float64{"H100": math.NaN()}}, {TotalTokens: math.Inf(1)}, {Days: -3},
		{Restarts: -0.1}, {Restarts: math.NaN()}, {Checkpoints: 1},
	} {
		if in.Check() == nil {
			t.Errorf("%+v passes", in)
		}
	}
}

func FuzzPlanFile(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Add([]byte("version: &v 1\nprices: &p {a: *v, b: *p}\n---\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		in, err := parseInputs(data, ".")
		if err == nil && in.Check() != nil {
			t.Errorf("%+v was read, but %v", in, in.Check())
		}
	})
}
