package ascend

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	_ "modernc.org/sqlite" // the driver

	"github.com/rankbook/rankbook/analysis/load/internal/input"
)

// maxHeldDatabase is the most that SQLite takes into memory in one piece.
const maxHeldDatabase = 2000 << 20

// database is a SQLite file open for reading. Its first error sticks, and later queries do nothing.
type database struct {
	ctx     context.Context
	pool    *sql.DB
	conn    *sql.Conn
	columns map[string][]string // by table, all in lower case
	err     error
}

// openDatabase never writes: not a journal, not a lock, and not a copy of a file that lies in an archive.
func (rec *record) openDatabase(ctx context.Context, f *input.File) (*database, error) {
	source, content := ":memory:", []byte(nil)
	if f.Disk != "" && f.StartsWith(sqliteMagic) {
		source = "file://" + (&url.URL{Path: "/" + strings.TrimPrefix(f.Path, "/")}).EscapedPath() + "?mode=ro&immutable=1"
		if log, err := os.Stat(f.Disk + "-wal"); err == nil && log.Size() > 0 {
			rec.warnf("%s has a write-ahead log beside it, which is not read, so its last rows may be missing; let the profiler finish", f.Name)
		}
	} else {
		var err error
		if content, err = f.ReadAll(ctx, maxHeldDatabase); err != nil {
			return nil, err
		}
		if len(content) < 100 || string(content[:len(sqliteMagic)]) != sqliteMagic {
			return nil, errors.New("it is not a SQLite database; copy it again")
		}
		content[18], content[19] = 1, 1 // a database in memory cannot be in write-ahead mode
	}
	pool, err := sql.Open("sqlite", source)
	if err != nil {
		return nil, err
	}
	db := &database{ctx: ctx, pool: pool, columns: map[string][]string{}}
	if db.conn, db.err = pool.Conn(ctx); db.err == nil && content != nil {
		db.err = db.conn.Raw(func(driver any) error {
			return driver.(interface{ Deserialize([]byte) error }).Deserialize(content)
		})
	}
	// Only plain tables are read: a view could make a query run for ever. Sorting stays in memory.
	db.each("PRAGMA temp_store = MEMORY", nil, nil)
	db.each("PRAGMA trusted_schema = OFF", nil, nil)
	var table, column string
	db.each(`SELECT lower(m.name), lower(c.name) FROM sqlite_schema m, pragma_table_info(m.name) c
		WHERE m.type = 'table' AND m.rootpage > 0`, []any{&table, &column}, func() {
		db.columns[table] = append(db.columns[table], column)
	})
	if db.err != nil {
		return nil, db.close()
	}
	return db, nil
}

// close returns the first error of all the reading.
func (db *database) close() error {
	if db.conn != nil {
		_ = db.conn.Close() // it was only read
	}
	_ = db.pool.Close()
	return damaged(db.err)
}

func (db *database) has(table string, columns ...string) bool {
	known := db.columns[strings.ToLower(table)]
	return known != nil && !slices.ContainsFunc(columns, func(c string) bool { return !slices.Contains(known, strings.ToLower(c)) })
}

// column spells a column for a query, as a value of the given SQL type that is
// never NULL. It takes the first of the names that the table has, since versions differ.
func (db *database) column(table, sqlType, fallback string, names ...string) string {
	for _, name := range names {
		if db.has(table, name) {
			return fmt.Sprintf("coalesce(CAST(%s.%q AS %s), %s)", table, name, sqlType, fallback)
		}
	}
	return fallback
}

// integer is column for whole numbers, which are -1 where absent.
func (db *database) integer(table string, names ...string) string {
	return db.column(table, "INTEGER", "-1", names...)
}

// field is a column, or several names for it with bars between, and where its value goes.
type field struct {
	names string
	into  any // *int64, *float64 or *string
}

// scan visits each row of a table, if the database has it. Absent values are -1, 0 and "" by type.
func (db *database) scan(table, rest string, visit func(), fields ...field) {
	if !db.has(table) {
		return
	}
	columns, into := make([]string, len(fields)), make([]any, len(fields))
	for i, f := range fields {
		names := strings.Split(f.names, "|")
		switch into[i] = f.into; f.into.(type) {
		case *int64:
			columns[i] = db.integer(table, names...)
		case *float64:
			columns[i] = db.column(table, "REAL", "0.0", names...)
		default:
			columns[i] = db.column(table, "TEXT", "''", names...)
		}
	}
	db.each("SELECT "+strings.Join(columns, ", ")+" FROM "+table+" "+rest, into, visit)
}

func (db *database) each(query string, into []any, visit func()) {
	if db.err != nil {
		return
	}
	rows, err := db.conn.QueryContext(db.ctx, query)
	if db.err = err; err != nil {
		return
	}
	defer rows.Close()
	for rows.Next() && visit != nil {
		if db.err = rows.Scan(into...); db.err != nil {
			return
		}
		visit()
	}
	db.err = rows.Err()
}
