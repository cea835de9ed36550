package query

import (
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/rankbook/rankbook/analysis/query/internal/engine"
	"github.com/rankbook/rankbook/analysis/table"
)

// WriteParquet writes any table as a Parquet file, for pandas. Columns are named
// as in CSV. Each holds whole numbers, floats or text, and null for what is unknown.
func WriteParquet(w io.Writer, t *table.Table) error {
	var names []string
	for _, c := range t.Columns() {
		names = append(names, c.Key())
	}
	schema := inOrder{parquet.Group{}, engine.Unique(names)}
	kinds := make([]parquet.Kind, len(names))
	for i, name := range schema.names {
		node := columnType(t, i)
		schema.Group[name], kinds[i] = parquet.Optional(node), node.Type().Kind()
	}
	out := parquet.NewWriter(w, parquet.NewSchema("rankbook", schema), parquet.Compression(&parquet.Zstd), parquet.KeyValueMetadata("note", t.Note))
	rows := []parquet.Row{make(parquet.Row, len(names))}
	for row := range t.Rows() {
		for i, kind := range kinds {
			value, defined := parquet.NullValue(), 1
			switch v := row.At(i); {
			case !v.Known():
				defined = 0
			case kind == parquet.Int64:
				value = parquet.Int64Value(v.Int())
			case kind == parquet.Double:
				value = parquet.DoubleValue(v.Float())
			default:
				value = parquet.ByteArrayValue([]byte(strings.ToValidUTF8(v.String(), "\uFFFD")))
			}
			rows[0][i] = value.Level(0, defined, i)
		}
		if _, err := out.WriteRows(rows); err != nil {
			return err
		}
	}
	return out.Close()
}

// columnType returns the narrowest type that holds all of a column's values.
func columnType(t *table.Table, column int) parquet.Node {
	var whole, fraction, words bool
	for row := range t.Rows() {
		switch row.At(column).Any().(type) {
		case int64:
			whole = true
		case float64:
			fraction = true
		case string:
			words = true
		}
	}
	switch unit := t.Columns()[column].Unit; {
	case words || !whole && !fraction && (unit == table.Text || unit == table.Name):
		return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	case whole && !fraction:
		return parquet.Int(64)
	}
	return parquet.Leaf(parquet.DoubleType)
}

// inOrder is a group whose fields keep the table's order. The library's sorts them by name.
type inOrder struct {
	parquet.Group
	names []string
}

func (g inOrder) Fields() []parquet.Field {
	fields := g.Group.Fields()
	slices.SortFunc(fields, func(a, b parquet.Field) int { return slices.Index(g.names, a.Name()) - slices.Index(g.names, b.Name()) })
	return fields
}
