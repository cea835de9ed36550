package rocprof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rankbook/rankbook/analysis/load/internal/environ"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/nvtx"
	"github.com/rankbook/rankbook/analysis/load/internal/sqlite"
	"github.com/rankbook/rankbook/analysis/trace"
)

// A part is the tables of one process. Their names end in its UUID, and the plain names are views.
type part struct {
	*output
	db      *sqlite.DB
	suffix  string
	process *nvtx.Process
	agents  agents
}

func (p *part) table(name string) string { return "rocpd_" + name + p.suffix }

var kernelTableName = regexp.MustCompile(`^rocpd_kernel_dispatch(\w*)$`)

func (out *output) readDatabase(ctx context.Context, f *input.File) error {
	db, err := sqlite.Open(ctx, f)
	if err != nil {
		return err
	}
	out.warnings = db.Warnings
	parts := 0
	for _, table := range db.Tables() {
		if match := kernelTableName.FindStringSubmatch(table); match != nil {
			// Processes of different hosts may have one id.
			p := &part{output: out, db: db, suffix: match[1], process: out.Process(int64(parts))}
			p.readProcess()
			p.readWork()
			p.readRegions()
			parts++
		}
	}
	older := parts == 0 && db.Has("rocpd_op")
	if err := db.Close(); err != nil || !older {
		return err
	}
	return errors.New("it is in the older format of rpd, which rankbook does not read; record with rocprofv3 --runtime-trace")
}

func (p *part) readProcess() {
	r := &p.process.Template
	p.db.Scan(p.table("info_node"), "LIMIT 1", func() {}, sqlite.Col("hostname", &r.Host))
	p.db.Scan(p.table("info_process"), "LIMIT 1", func() {}, sqlite.Col("pid", &r.Process.ID))
	var variables environ.Variables
	if table := p.table("info_process"); p.db.Has(table, "environment") {
		for _, name := range environ.Names() {
			var value string
			p.db.Each(fmt.Sprintf("SELECT coalesce(CAST(json_extract(environment, '$.%s') AS TEXT), '') FROM %s WHERE json_valid(environment) LIMIT 1", name, table),
				[]any{&value}, func() { variables.Set(name, value) })
		}
	}
	r.ID, r.World = variables.Rank()

	p.agents = agents{}
	var id, index int64
	var kind, name, product, extra string
	p.db.Scan(p.table("info_agent"), "", func() {
		a := &agent{}
		_ = json.Unmarshal([]byte(extra), a) // the columns are enough to name it
		if a.Index, a.Name, a.Product, a.Type = int(index), name, product, 0; kind == "GPU" {
			a.Type = gpuAgent
		}
		p.agents[id] = a
	}, sqlite.Col("id", &id), sqlite.Col("type", &kind), sqlite.Col("type_index", &index), sqlite.Col("name", &name),
		sqlite.Col("product_name", &product), sqlite.Col("extdata", &extra))
	p.process.Describe = p.agents.describe
}

// scan is like sqlite.DB.Scan, for a table with events. It also gives each row's
// stack id, which a kernel shares with its launch; the column named correlation_id is empty.
func (p *part) scan(table string, w *nvtx.Work, visit func(), columns map[string]*int64, extra *string) {
	if table = p.table(table); !p.db.Has(table) {
		return
	}
	events, joined := p.table("event"), ""
	if p.db.Has(events, "id") && p.db.Has(table, "event_id") {
		joined = fmt.Sprintf(" LEFT JOIN %s ON %[1]s.id = %s.event_id", events, table)
	} else {
		events = ""
	}
	list := []string{p.db.Integer(table, "start"), p.db.Integer(table, "end"), p.db.Integer(events, "stack_id")}
	into := []any{&w.Start, &w.End, &w.Correlation}
	for name, value := range columns {
		owner := table
		if name == "category_id" {
			owner = events
		}
		list, into = append(list, p.db.Integer(owner, name)), append(into, value)
	}
	if extra != nil {
		list, into = append(list, p.db.Column(events, "TEXT", "''", "extdata")), append(into, extra)
	}
	p.db.Each("SELECT "+strings.Join(list, ", ")+" FROM "+table+joined, into, visit)
}

// texts returns the strings that a column refers to.
func (p *part) texts(table, column string) map[int64]string {
	all := map[int64]string{}
	if table = p.table(table); p.db.Has(table, column) && p.db.Has(p.table("string"), "id") {
		var id int64
		var value string
		p.db.Scan(p.table("string"), fmt.Sprintf("WHERE id IN (SELECT %s FROM %s)", column, table), func() { all[id] = value },
			sqlite.Col("id", &id), sqlite.Col("string", &value))
	}
	return all
}

func (p *part) readWork() {
	var id, agent, from int64
	var shown, mangled string
	kernels := map[int64]kernel{}
	p.db.Scan(p.table("info_kernel_symbol"), "", func() { kernels[id] = p.kernel(cmp.Or(shown, mangled)) },
		sqlite.Col("id", &id), sqlite.Col("display_name", &shown), sqlite.Col("kernel_name", &mangled))
	var w nvtx.Work
	var items, group [3]int64
	p.scan("kernel_dispatch", &w, func() {
		k, ok := kernels[id]
		if !ok {
			k = p.kernel("")
			p.unnamed++
		}
		w.Name, w.Kind, w.Device, w.Grid = k.name, k.kind, p.agents.device(agent), blocks(items, group)
		p.process.Add(&w)
	}, map[string]*int64{
		"kernel_id": &id, "agent_id": &agent, "queue_id": &w.Stream, "grid_size_x": &items[0], "grid_size_y": &items[1], "grid_size_z": &items[2],
		"workgroup_size_x": &group[0], "workgroup_size_y": &group[1], "workgroup_size_z": &group[2],
	}, nil)
	w = nvtx.Work{Kind: trace.Copy}
	directions := p.texts("memory_copy", "name_id")
	p.scan("memory_copy", &w, func() { p.addCopy(p.process, w, directions[id], p.agents.device(from), p.agents.device(agent)) },
		map[string]*int64{"name_id": &id, "src_agent_id": &from, "dst_agent_id": &agent, "size": &w.Bytes}, nil)
}

func (p *part) readRegions() {
	names, categories := p.texts("region", "name_id"), p.texts("event", "category_id")
	var w nvtx.Work
	var thread, id, category int64
	var extra string
	p.scan("region", &w, func() {
		name := names[id]
		if strings.HasPrefix(categories[category], "MARKER") {
			var marker struct {
				Message string `json:"message"`
			}
			_ = json.Unmarshal([]byte(extra), &marker) // without a message, the range has its function's name
			name = cmp.Or(marker.Message, name)
		}
		p.addCall(p.process.Thread(thread), categories[category], name, w.Start, w.End, w.Correlation)
	}, map[string]*int64{"tid": &thread, "name_id": &id, "category_id": &category}, &extra)
}
