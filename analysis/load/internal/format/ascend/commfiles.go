package ascend

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/laxjson"
	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
)

// eachOperation streams a file that nests steps, then sections, then entries
// keyed "name@hash". It passes over the entries that sum up a section.
func eachOperation[T any](ctx context.Context, f *input.File, visit func(step int, name, hash string, entry *T)) error {
	r, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	d := newStream(laxjson.Repair(r)).Decoder
	return damaged(eachMember(d, func(stepKey string) error {
		if d.PeekKind() != '{' {
			return d.SkipValue()
		}
		return eachMember(d, func(string) error {
			if d.PeekKind() != '{' {
				return d.SkipValue()
			}
			return eachMember(d, func(key string) error {
				name, hash, _ := strings.Cut(key, "@")
				if strings.EqualFold(name, "Total Op Info") {
					return d.SkipValue()
				}
				var entry T
				err := json.UnmarshalDecode(d, &entry, json.MatchCaseInsensitiveNames(true))
				if err == nil {
					visit(stepNumber(stepKey), name, hash, &entry)
				}
				return err
			})
		})
	}))
}

// eachMember reads an object. For each name, value must read what follows it.
func eachMember(d *jsontext.Decoder, value func(name string) error) error {
	if token, err := d.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '{' {
		return errors.New("it is not a JSON object")
	}
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		if err := value(token.String()); err != nil {
			return err
		}
	}
}

// stepNumber reads "step13" or "13".
func stepNumber(key string) int {
	return number(strings.TrimPrefix(strings.ToLower(key), "step")).count()
}

// listed is an operation as communication.json and analysis.db give it.
type listed struct {
	step       int
	name, hash string
	start, dur time.Duration
	moved      int64
}

func (rec *record) readCommunication(ctx context.Context, f *input.File) error {
	type entry struct {
		Time struct {
			Start  number `json:"Start Timestamp(us)"`
			Elapse number `json:"Elapse Time(ms)"`
		} `json:"Communication Time Info"`
		Links map[string]struct {
			Size number `json:"Transit Size(MB)"`
		} `json:"Communication Bandwidth Info"`
	}
	var all []listed
	err := eachOperation(ctx, f, func(step int, name, hash string, e *entry) {
		start, _ := sheet.ParseMicros(string(e.Time.Start)) // zero is set aside as impossible
		// SDMA is the sum of the links inside a host.
		moved := megabytes(e.Links["SDMA"].Size.float() + e.Links["RDMA"].Size.float())
		dur := time.Duration(-1)
		if e.Time.Elapse != "" && e.Time.Elapse != "null" {
			dur = milliseconds(e.Time.Elapse.float())
		}
		all = append(all, listed{step, name, hash, start, dur, moved})
	})
	if err == nil {
		rec.addListed(all)
	}
	return err
}

func megabytes(v float64) int64 { return int64(math.Round(min(max(0, v), 1e9) * 1e6)) }

func milliseconds(v float64) time.Duration {
	if v < 0 || v > 1e11 {
		return -1
	}
	return time.Duration(math.Round(v * 1e6))
}

// addListed completes the operations that are known, or adds them if none is.
func (rec *record) addListed(all []listed) {
	rec.listed = true
	known := len(rec.operations()) > 0
	for _, l := range all {
		if op := rec.operation(&kernel{name: l.name, start: l.start, dur: l.dur, step: l.step}, !known); op != nil {
			op.hash, op.moved = l.hash, l.moved
		}
	}
}

func (rec *record) readMatrix(ctx context.Context, f *input.File) error {
	type link struct {
		Op string `json:"Op Name"`
	}
	return eachOperation(ctx, f, func(_ int, _, hash string, links *map[string]link) {
		for ends, l := range *links {
			from, to, _ := strings.Cut(ends, "-")
			rec.addLink(hash, l.Op, number(from).count(), number(to).count())
		}
	})
}

// addLink notes that an operation, if one is named, moved data between two places in its group.
func (rec *record) addLink(hash, name string, from, to int) {
	if from < 0 || to < 0 || max(from, to) >= input.MaxRanks || hash == "" {
		return
	}
	rec.leastSize[hash] = max(rec.leastSize[hash], from+1, to+1)
	if i, ok := rec.names[name]; ok && len(rec.operations()[i]) == 1 {
		rec.tasks[rec.operations()[i][0]].comm.link(from, to)
	}
}
