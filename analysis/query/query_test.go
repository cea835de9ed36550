package query_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/query"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/internal/text"
)

const hostile = `x'); DROP TABLE "events"; --`

// twoRanks is one step of 10 ms. Rank 0 computes for 4 ms and then waits 4 ms for rank 1; the transfer takes 2.
func twoRanks(tb testing.TB) *analysis.Job {
	tb.Helper()
	files := fstest.MapFS{"events.csv": {Data: []byte(`rank,step,name,kind,start_us,duration_us,collective,group,flops,bytes
0,1,gemm,compute,0,4000,,,1e12,1e9
0,1,reduce,comm,4000,6000,all_reduce,0 1,,4096
1,1,"x'); DROP TABLE ""events""; --",compute,0,8000,,,1e12,1e9
1,1,reduce,comm,8000,2000,all_reduce,0 1,,4096
`)}}
	job, err := load.Options{Options: analysis.Options{Device: "H100"}}.OpenFS(tb.Context(), files)
	if err != nil {
		tb.Fatal(err)
	}
	return job
}

func run(tb testing.TB, d query.Database, sql string, args ...any) *table.Table {
	tb.Helper()
	result, err := d.Run(tb.Context(), sql, args...)
	if err != nil {
		tb.Fatalf("%s: %v", sql, err)
	}
	return result
}

func asJSON(t *table.Table) string {
	data, _ := json.Marshal(t)
	return strings.ReplaceAll(string(data), `"`, "")
}

func ExampleRun() {
	ctx := context.Background()
	job, _ := load.Open(ctx, load.DemoPath)
	ranks, _ := query.Run(ctx, job, "SELECT count(DISTINCT rank) AS ranks FROM events WHERE phase = ? AND EXISTS (SELECT 1 FROM host)", trace.Backward)
	fmt.Println(ranks.Row(0).Int("ranks"), ranks.Note)
	// Output: 16 The job is synthetic.
}

func TestAnswers(t *testing.T) {
	job := twoRanks(t)
	byName := run(t, query.Database{Job: job}, "SELECT rank, name, duration_ns FROM events").Group("rank").Pivot("name", table.Sum("duration_ns"))
	d := query.Database{Job: job, Jobs: map[string]*analysis.Job{"before": job}, Tables: map[string]*table.Table{"byName": byName, "steps": job.Times()}}
	for _, c := range []struct{ sql, want, note string }{
		{"SELECT rank, step, kind, start_ns, bound, flops, bytes, collective, dimension, wait_ns FROM events WHERE rank = 0",
			"[{rank:0,step:1,kind:compute,start_ns:0,bound:mma,flops:1000000000000,bytes:1000000000,collective:null,dimension:null,wait_ns:null}," +
				"{rank:0,step:1,kind:communication,start_ns:4000000,bound:communication,flops:null,bytes:4096,collective:all_reduce,dimension:dp,wait_ns:4000000}]", ""},
		// Of 2, 4, 6 and 8 ms, the 75th percentile lies a quarter of the way from 6 to 8.
		{"SELECT percentile(duration_ns, 75) a, percentile_cont(duration_ns, .75) b, median(wait_ns) c, median(NULL) d FROM events; -- done",
			"[{a:6500000,b:6500000,c:2000000,d:null}]", ""},
		{"SELECT median(duration_ns) OVER (ORDER BY duration_ns ROWS 1 PRECEDING) / 1e6 AS m FROM events", "[{m:2},{m:3},{m:5},{m:7}]", ""},
		{"select sum(duration_ns), avg(rank) / 3 as third_ns, 1 as n, 2 as n from EVENTS where name regexp '^(re|ge)'",
			"[{sum(duration_ns):12000000,third_ns:0.1111111111111111,n:1,n_2:2}]", ""},
		{"SELECT duration_ns AS d FROM before_events ORDER BY duration_ns + 0 DESC", "[{d:8000000},{d:6000000},{d:4000000},{d:2000000}]", ""},
		{"SELECT b.rank, gemm_ns, t.computing_ns FROM byname b JOIN times t USING (rank) WHERE gemm_ns > 0", "[{rank:0,gemm_ns:4000000,computing_ns:4000000}]", ""},
		{"SELECT count(*) n FROM steps", "[{n:2}]", "steps is your own table, which hides the job's; that is before_steps."},
		{"SELECT rank FROM events WHERE bound = 'MMA'", "[]", `In events, no row has bound "MMA"; did you mean "mma"?`},
		{"SELECT rank FROM events WHERE duration_ns < 0", "[]", "No row meets the query's conditions."},
		{"SELECT count(*) n FROM events WHERE kind = 'comm'", "[{n:0}]", `In events, no row has kind "comm"; it has`},
		{"SELECT count(*) n FROM step_bounds WHERE complete = 'yes'", "[{n:2}]", ""},
		{"SELECT name FROM host", "[]", "The table host has no rows. The capture has no host spans for ranks 0, 1."},
	} {
		if got := run(t, d, c.sql); asJSON(got) != c.want || !strings.HasPrefix(got.Note, c.note) {
			t.Errorf("%s\n got %s %s\nwant %s %s", c.sql, asJSON(got), got.Note, c.want, c.note)
		}
	}
	got := run(t, d, "SELECT rank FROM events WHERE name = :name AND duration_ns > :least", sql.Named("name", hostile), sql.Named("least", time.Millisecond))
	if asJSON(got) != "[{rank:1}]" {
		t.Errorf("a bound name finds %s", asJSON(got))
	}
	const want = "rank     time  duration_ns/1000  bytes\n   0  4.00 ms             4,000  954 MiB"
	shown := run(t, d, "SELECT rank, duration_ns + 0 AS time_ns, duration_ns/1000, bytes FROM events LIMIT 1").String()
	if !slices.Equal(strings.Fields(shown), strings.Fields(want)) {
		t.Errorf("units are shown as\n%s", shown)
	}
}

func TestMistakes(t *testing.T) {
	job, file := twoRanks(t), filepath.Join(t.TempDir(), "out.db")
	for sql, want := range map[string]string{
		"SELECT 'duration',\n  é.duration FROM events é":          "line 2, column 5 of the query: no such column: é.duration; the nearest are duration_ns",
		"SELECT 1 AS nme FROM times UNION SELECT nme FROM events": "column 41 of the query: no such column: nme; the nearest are name",
		`SELECT "namx" FROM events`:                               "column 8 of the query: no such column",
		"SELECT * FROM event":                                     "column 15 of the query: no such table: event; the nearest are events",
		"SELECT rank FROM events, times":                          "column 8 of the query: ambiguous column name: rank",
		"SELECT rank, name, FROM events":                          `column 20 of the query: near "FROM": syntax error`,
		"SELECT max(1, 2), (3, , 4)":                              `column 23 of the query: near ",": syntax error`,
		"SELECT 1) UNION SELECT (2":                               `column 9 of the query: near ")"`,
		"SELECT 'open":                                            "column 8 of the query: unrecognized token",
		"SELECT * FROM":                                           "column 14 of the query: the query ends too early",
		"SELECT p99(rank) FROM events":                            "column 8 of the query: no such function: p99",
		"SELECT percentile(rank, 0.99) FROM events":               "the 99th is percentile(x, 99)",
		"SELECT median(name) FROM events":                         "median takes numbers",
		"SELECT count(*) FROM steps s WHERE s.complete":           "column 38 of the query: complete holds the texts 'yes' and 'no'",
		"SELECT :absent":                                          `column 8 of the query: no value is given for the parameter "absent"`,
		" -- nothing":                                             "the query is empty",
		"SELECT zeroblob(1e9)":                                    "too big",
		"SELECT 1; DROP TABLE events":                             "column 11 of the query: a query is one statement",
		"DELETE FROM events":                                      "only reads",
		"WITH a AS (SELECT 1) DELETE FROM events":                 "only reads",
		"WITH a AS (SELECT 1) INSERT INTO times(rank) SELECT 1":   "only reads",
		"ATTACH '" + file + "' AS other":                          "only reads",
		"/**/ VACUUM INTO '" + file + "'":                         "only reads",
		"SELECT load_extension('" + file + "')":                   "only reads",
		"SELECT * FROM pragma_database_list":                      "only reads",
	} {
		var mistake *query.Error
		if _, err := query.Run(t.Context(), job, sql); !errors.As(err, &mistake) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", sql, err, want)
		}
	}
	if _, err := os.Stat(file); err == nil {
		t.Error("a query made a file")
	}
}

func TestWrongArgumentsAreNotSilent(t *testing.T) {
	d := query.Database{Job: twoRanks(t)}
	for parameter, arg := range map[string]any{"?": []int{0, 1}, ":ranks": sql.Named("ranks", []int{0, 1})} {
		if _, err := d.Run(t.Context(), "SELECT count(*) FROM events WHERE rank IN ("+parameter+")", arg); !strings.Contains(fmt.Sprint(err), "is a []int") {
			t.Errorf("a list for %s: %v", parameter, err)
		}
	}
	got := run(t, d, "SELECT count(*), 'aten::mm' FROM events WHERE bound = $1 AND rank = @r", "MMA", sql.Named("r", 0), sql.Named("mm", []int{0}))
	if !strings.Contains(got.Note, `did you mean "mma"?`) {
		t.Errorf("a mistyped argument gives\n%s", got)
	}
}

func TestPointsInTimeKeepTheirDigits(t *testing.T) {
	if got := run(t, query.Database{}, "SELECT max(start_ns) FROM (SELECT 1750000000000000001 AS start_ns)").String(); !strings.Contains(got, "1750000000000000001") {
		t.Error(got)
	}
}

func TestInterrupt(t *testing.T) {
	// The second gives a row at once, and none ever after.
	for _, sql := range []string{"SELECT count(*) FROM n", "SELECT i FROM n WHERE i = 1"} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := query.Run(ctx, nil, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "+sql)
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

// The tables sort and index themselves, and must answer as SQLite's own would.
func TestTablesAnswerAsSQLiteDoes(t *testing.T) {
	own, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer own.Close()
	own.SetMaxOpenConns(1)
	if _, err := own.Exec("CREATE TABLE t(id NUMERIC, n NUMERIC, s, mixed)"); err != nil {
		t.Fatal(err)
	}
	ours := table.New("", table.Column{Name: "id", Unit: table.Index}, table.Column{Name: "n", Unit: table.Number}, table.Column{Name: "s"}, table.Column{Name: "mixed"})
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...any) any { return values[random.IntN(len(values))] }
	for id := range 60 {
		row := []any{id, pick(nil, 0, 1, 2, 2.5, -3, 1<<60, 1<<60+1), pick(nil, "", "a", "A", "a ", "b", "é", "1"), pick(nil, 1, 1.0, 2, "1", "2.5", "b")}
		ours.Add(row...)
		if _, err := own.Exec("INSERT INTO t VALUES (?, ?, ?, ?)", row...); err != nil {
			t.Fatal(err)
		}
	}
	queries := []string{
		"SELECT id FROM t ORDER BY s DESC, n, mixed DESC, id", "SELECT id FROM t ORDER BY s COLLATE NOCASE, n NULLS LAST, id",
		"SELECT count(*), sum(id) FROM t GROUP BY mixed, s", "SELECT count(*) FROM (SELECT DISTINCT n, mixed FROM t)",
		"SELECT id FROM t WHERE n IN (0, 1, '2') AND s IN ('a', 'b') ORDER BY id", "SELECT sum(id) FROM t WHERE n = 1 OR s = 'a' OR n > 2",
		"SELECT (SELECT b.id FROM t b WHERE b.s = a.s AND b.n < a.n ORDER BY b.id DESC LIMIT 1) FROM t a",
	}
	for _, on := range []string{
		"a.s = b.s", "a.s = b.s COLLATE NOCASE", "a.s = b.s COLLATE RTRIM", "a.n = b.mixed", "a.mixed = b.n AND a.s = b.s", "a.n > b.n",
		"b.n BETWEEN a.n AND a.n + 1", "b.mixed >= a.n AND b.mixed < 3", "b.n <= a.mixed", "b.s > a.s",
	} {
		queries = append(queries, "SELECT a.id, b.id FROM t a LEFT JOIN t b ON "+on+" ORDER BY 1, 2")
	}
	for _, q := range queries {
		var got, want []any
		result := run(t, query.Database{Tables: map[string]*table.Table{"t": ours}}, q)
		width := len(result.Columns())
		for row := range result.Rows() {
			for i := range width {
				got = append(got, row.At(i).Any())
			}
		}
		rows, err := own.Query(q)
		for err == nil && rows.Next() {
			row := make([]any, 2)
			err = rows.Scan([]any{&row[0], &row[1]}[:width]...)
			want = append(want, row[:width]...)
		}
		if err != nil || len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s (%v)\n got %.200s\nwant %.200s", q, err, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

func TestEveryResultIsATable(t *testing.T) {
	job := twoRanks(t)
	d, words := query.Database{Job: job}, regexp.MustCompile(`([a-z])([A-Z])|([A-Z])([A-Z][a-z])`)
	for m := range reflect.TypeOf(job).Methods() {
		needsNothing := m.Type.NumIn() == 1 || m.Type.NumIn() == 2 && m.Type.IsVariadic()
		if needsNothing && m.Type.NumOut() == 1 && m.Type.Out(0) == reflect.TypeFor[*table.Table]() {
			if _, err := d.Describe(t.Context(), strings.ToLower(words.ReplaceAllString(m.Name, "${1}${3}_${2}${4}"))); err != nil {
				t.Errorf("list Job.%s in relations.go: %v", m.Name, err)
			}
		}
	}
	listed, err := d.Describe(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range regexp.MustCompile(`(?m)^(\w+) +(\w+)`).FindAllStringSubmatch(listed, -1) {
		all := run(t, d, "SELECT * FROM "+m[1])
		if first := all.Columns()[0].Key(); first != m[2] {
			t.Errorf("%s begins with %s, and is listed with %s", m[1], first, m[2])
		}
		if strings.HasSuffix(all.Note, " has no rows.") {
			t.Errorf("%s is empty, and does not say why", m[1])
		}
	}
}

// Sums over events must be those of the job's own tables, however many kernels a call has.
func TestEventsAddUpOnRealCaptures(t *testing.T) {
	for _, path := range []string{"llama.tar.zst", "tp2dp2.tar.zst"} {
		job, err := load.Open(t.Context(), filepath.Join(testenv.Root(t), "testdata", "captures", path))
		if err != nil {
			t.Fatal(err)
		}
		got := run(t, query.Database{Job: job}, `SELECT
			(SELECT count(*) FROM events), (SELECT sum(events) FROM inputs),
			(SELECT sum(duration_ns) FROM events WHERE kind IN ('compute', 'memset')), (SELECT sum(time_ns) FROM operators),
			(SELECT sum(flops) FROM events), (SELECT sum(flops * calls) FROM operators)`).Row(0)
		for i := 0; i < 6; i += 2 {
			if a, b := got.At(i).Float(), got.At(i+1).Float(); !(a > 0 && math.Abs(a-b) <= 1e-9*a) {
				t.Errorf("%s: sum %d is %v over events, and %v in the job's table", path, i/2, a, b)
			}
		}
	}
}

func TestHostHasEverySpanOrSaysWhatItLacks(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(testenv.Root(t), "testdata", "captures", "decode.tar.zst"))
	t.Chdir(t.TempDir())
	if err := errors.Join(err, os.WriteFile("decode.tar.zst", data, 0o600)); err != nil {
		t.Fatal(err)
	}
	open := func(o load.Options, path string) query.Database {
		job, err := o.Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		return query.Database{Job: job}
	}
	if _, err := load.Digest(t.Context(), "digest", []string{"decode.tar.zst"}, load.DigestOptions{}); err != nil {
		t.Fatal(err)
	}
	const count = `SELECT count(*) AS spans, sum(c.start_ns < p.start_ns OR c.start_ns + c.duration_ns > p.start_ns + p.duration_ns) AS outside
		FROM host c LEFT JOIN host p ON p.id = c.parent`
	all := run(t, open(load.Options{AllHostSpans: true}, "decode.tar.zst"), count)
	usual, lost, digest := open(load.Options{}, "decode.tar.zst"), open(load.Options{}, "decode.tar.zst"), open(load.Options{}, "digest")
	dir, _ := os.Getwd()
	t.Chdir(t.TempDir())
	if got := run(t, usual, count); got.String() != all.String() || all.Row(0).Text("outside") != "0" || all.Note != "" {
		t.Errorf("got\n%s\nwant\n%s", got, all)
	}
	if err := os.Remove(filepath.Join(dir, "decode.tar.zst")); err != nil {
		t.Fatal(err)
	}
	for why, d := range map[string]query.Database{"could not be read again": lost, "A digest keeps": digest} {
		got := run(t, d, count)
		lacks := "lacks " + text.Integer(int64(all.Row(0).Int("spans")-got.Row(0).Int("spans"))) + " of"
		if !strings.Contains(got.Note, why) || !strings.Contains(got.Note, lacks) {
			t.Errorf("the note is %q, want %q and %q", got.Note, lacks, why)
		}
	}
}

func TestParquet(t *testing.T) {
	var file bytes.Buffer
	result := run(t, query.Database{Job: twoRanks(t)}, "SELECT wait_ns, name, rank / 2.0 AS half FROM events WHERE rank = 1")
	if err := query.WriteParquet(&file, result); err != nil {
		t.Fatal(err)
	}
	reader, rows := parquet.NewReader(bytes.NewReader(file.Bytes())), make([]parquet.Row, 3)
	n, _ := reader.ReadRows(rows)
	if got, want := fmt.Sprint(reader.Schema().Columns(), rows[:n]), "[[wait_ns] [name] [half]] [[<null> "+hostile+" 0.5] [0 reduce 0.5]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzQuery(f *testing.F) {
	job := twoRanks(f)
	for _, seed := range []string{"SELECT * FROM events e JOIN times USING (rank)", "SELECT [a], `b` /* ; */ FROM host; --", "WITH x AS (VALUES (1)) SELECT 'é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var mistake *query.Error
		if _, err := query.Run(ctx, job, sql); errors.As(err, &mistake) && mistake.Line > 1+strings.Count(sql, "\n") {
			t.Errorf("%q: %v", sql, err)
		}
	})
}
