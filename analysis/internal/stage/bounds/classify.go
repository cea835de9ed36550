package bounds

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
)

// Classify returns each rank's breakdown by a classifier: "measured",
// "modelled", or one added with roofline.RegisterClassifier. Each of its parts is a column.
func (res *Result) Classify(classifier string) (*table.Table, error) {
	classify, err := roofline.LookupClassifier(classifier)
	if err != nil {
		return nil, err
	}
	columns := []table.Column{{Name: "rank", Unit: table.Index}}
	index := map[string]int{}
	rows := make([]map[int]time.Duration, len(res.times.Ranks))
	for n, r := range res.Ranks {
		rows[n] = map[int]time.Duration{}
		operators, profile := r.ForClassifier(), r.Device.Clone()
		for i := range operators {
			operators[i].Device = profile
		}
		for _, part := range classify(operators) {
			if part.Name == "" || part.Name == "rank" {
				return nil, fmt.Errorf("classifier %q named a part %q; give it another name", classifier, part.Name)
			}
			if index[part.Name] == 0 {
				index[part.Name] = len(columns)
				columns = append(columns, partColumn(part.Name))
			}
			rows[n][index[part.Name]] += part.Time
		}
	}
	t := table.New("Bounds by rank, "+classifier, columns...)
	for n, r := range res.Ranks {
		cells := []any{r.Timeline.ID}
		for c := 1; c < len(columns); c++ {
			if why := whyNotModelled(r, columns[c].Name, rows[n][c]); classifier == "modelled" && why != "" {
				cells = append(cells, table.Unknown[time.Duration](why))
			} else {
				cells = append(cells, rows[n][c])
			}
		}
		t.Add(cells...)
	}
	if classifier == "modelled" {
		t.Note = "Operators without shapes, and collectives without a size, members or a known link, add nothing."
	}
	return t, nil
}

func partColumn(name string) table.Column {
	c := table.Column{Name: name, Unit: table.Duration}
	if n := slices.IndexFunc(boundColumns, func(c table.Column) bool { return c.Name == name }); n >= 0 {
		c.Title = boundColumns[n].Title
	}
	return c
}

// whyNotModelled says why a part of the modelled breakdown is unknown and not zero, if it is.
func whyNotModelled(r *Rank, part string, d time.Duration) string {
	switch split := r.Timeline.Split; {
	case d > 0:
	case !r.Device.Known():
		return "the device's peaks are not known"
	case part == roofline.Communication.String():
		if split.Communication+split.Overlapped > 0 {
			return "no collective has a known size, members and link"
		}
	case r.Timeline.SummaryOnly():
		return "no kernels were recorded"
	case r.Coverage.Shapes == 0:
		return "no shapes were recorded"
	}
	return ""
}
