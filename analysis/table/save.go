package table

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"io"
	"strings"

	"github.com/rankbook/rankbook/internal/atomicfile"
)

// WriteCSV writes every row at full precision. Headings are the columns' names
// with the unit added to times and rates ("wait_ns"), and unknown cells are
// empty. Text that a spreadsheet would take for a formula gets a leading apostrophe.
func (t *Table) WriteCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	record := make([]string, len(t.columns))
	for i, c := range t.columns {
		record[i] = inert(c.Key())
	}
	if err := out.Write(record); err != nil {
		return err
	}
	for _, row := range t.rows {
		for i, v := range row {
			if record[i] = v.String(); !v.IsNumber() {
				record[i] = inert(record[i])
			}
		}
		if err := out.Write(record); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func inert(s string) string {
	if trimmed := strings.TrimLeft(s, " \t\r\n"); trimmed != "" && strings.IndexByte("=+-@", trimmed[0]) >= 0 {
		return "'" + s
	}
	return s
}

// SaveCSV writes the table to a file as WriteCSV does, whole or not at all.
func (t *Table) SaveCSV(path string) error {
	return atomicfile.Write(context.Background(), path, t.WriteCSV)
}

// MarshalJSON gives a list with one object per row, keyed as in WriteCSV. Unknown cells are null.
func (t *Table) MarshalJSON() ([]byte, error) {
	keys := make([][]byte, len(t.columns))
	for i, c := range t.columns {
		keys[i] = append(appendString(nil, c.Key()), ':')
	}
	out := []byte{'['}
	for r, row := range t.rows {
		if r > 0 {
			out = append(out, ',')
		}
		out = append(out, '{')
		for i, v := range row {
			if i > 0 {
				out = append(out, ',')
			}
			out = append(out, keys[i]...)
			switch {
			case !v.Known():
				out = append(out, "null"...)
			case !v.IsNumber():
				out = appendString(out, v.text)
			case t.columns[i].Unit == Duration && !strings.HasSuffix(t.columns[i].Name, "_ns"): // a query's own figure stays as it is
				out = append(out, intValue(v.Int()).String()...)
			default:
				out = append(out, v.String()...)
			}
		}
		out = append(out, '}')
	}
	return append(out, ']'), nil
}

func appendString(out []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string always encodes
	return append(out, quoted...)
}
