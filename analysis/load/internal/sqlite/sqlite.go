// Package sqlite reads the SQLite files that profilers write. It never writes: not
// a journal, not a lock, and not a copy of a file that lies in an archive. Versions
// of a profiler differ in their tables and columns, so those that are absent read as empty.
package sqlite

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	_ "modernc.org/sqlite" // the driver

	"github.com/rankbook/rankbook/analysis/load/internal/input"
)

// Magic begins every SQLite file.
const Magic = "SQLite format 3\x00"

// maxHeldDatabase is the most that SQLite takes into memory in one piece.
const maxHeldDatabase = 2000 << 20

// DB is a SQLite file open for reading. Its first error sticks, and later queries do nothing.
type DB struct {
	// Warnings tell of what may be missing. Each names the file.
	Warnings []string

	ctx     context.Context
	pool    *sql.DB
	conn    *sql.Conn
	columns map[string][]string // by table, all in lower case
	err     error
}

// Open opens a file on disk, or holds in memory one that is packed or lies in an archive.
func Open(ctx context.Context, f *input.File) (*DB, error) {
	var warnings []string
	source, content := ":memory:", []byte(nil)
	if f.Disk != "" && f.StartsWith(Magic) {
		source = "file://" + (&url.URL{Path: "/" + strings.TrimPrefix(f.Path, "/")}).EscapedPath() + "?mode=ro&immutable=1"
		if log, err := os.Stat(f.Disk + "-wal"); err == nil && log.Size() > 0 {
			warnings = []string{f.Name + " has a write-ahead log beside it, which is not read, so its last rows may be missing; let the profiler finish"}
		}
	} else {
		var err error
		if content, err = f.ReadAll(ctx, maxHeldDatabase); err != nil {
			return nil, err
		}
		if len(content) < 100 || string(content[:len(Magic)]) != Magic {
			return nil, errors.New("it is not a SQLite database; copy it again")
		}
		content[18], content[19] = 1, 1 // a database in memory cannot be in write-ahead mode
	}
	pool, err := sql.Open("sqlite", source)
	if err != nil {
		return nil, err
	}
	db := &DB{Warnings: warnings, ctx: ctx, pool: pool, columns: map[string][]string{}}
	if db.conn, db.err = pool.Conn(ctx); db.err == nil && content != nil {
		db.err = db.conn.Raw(func(driver any) error {
			return driver.(interface{ Deserialize([]byte) error }).Deserialize(content)
		})
	}
	// Only plain tables are read: a view could make a query run for ever. Sorting stays in memory.
	db.Each("PRAGMA temp_store = MEMORY", nil, nil)
	db.Each("PRAGMA trusted_schema = OFF", nil, nil)
	var table, column string
	db.Each(`SELECT lower(m.name), lower(c.name) FROM sqlite_schema m, pragma_table_info(m.name) c
		WHERE m.type = 'table' AND m.rootpage > 0`, []any{&table, &column}, func() {
		db.columns[table] = append(db.columns[table], column)
	})
	// SQLite reads the missing part of a last page as zeros, and so loses rows without a word.
	// It knows the page size of a database in memory only once it has read from it.
	var page int64
	db.Each("PRAGMA page_size", []any{&page}, func() {})
	if size := cmp.Or(int64(len(content)), f.Size); db.err == nil && page > 0 && size%page != 0 {
		db.err = io.ErrUnexpectedEOF
	}
	if db.err != nil {
		return nil, db.Close()
	}
	return db, nil
}

// HasTable reports whether a file that begins with head is a database with a table whose name begins so.
func HasTable(f *input.File, head []byte, prefix string) bool {
	if !bytes.HasPrefix(head, []byte(Magic)) {
		return false
	}
	// Going by the head also knows a database that is too damaged to open.
	if bytes.Contains(head, []byte("table"+prefix)) {
		return true
	}
	if f.Disk == "" || !f.StartsWith(Magic) || len(head) < input.HeadSize {
		return false
	}
	db, err := Open(context.Background(), f) // its list of tables lies further in
	if err != nil {
		return false
	}
	defer db.Close()
	return slices.ContainsFunc(db.Tables(), func(table string) bool { return strings.HasPrefix(table, strings.ToLower(prefix)) })
}

// Err returns the first error so far.
func (db *DB) Err() error { return db.err }

// Close returns the first error of all the reading.
func (db *DB) Close() error {
	if db.conn != nil {
		_ = db.conn.Close() // it was only read
	}
	_ = db.pool.Close()
	return input.Damaged(db.err)
}

// Tables returns the names of the plain tables, in lower case and in order.
func (db *DB) Tables() []string { return slices.Sorted(maps.Keys(db.columns)) }

// Has reports whether there is a table with all those columns.
func (db *DB) Has(table string, columns ...string) bool {
	known := db.columns[strings.ToLower(table)]
	return known != nil && !slices.ContainsFunc(columns, func(c string) bool { return !slices.Contains(known, strings.ToLower(c)) })
}

// Column spells a column for a query, as a value of the given SQL type that is
// never NULL. It takes the first of the names that the table has, since versions differ.
func (db *DB) Column(table, sqlType, fallback string, names ...string) string {
	for _, name := range names {
		if db.Has(table, name) {
			return fmt.Sprintf("coalesce(CAST(%s.%q AS %s), %s)", table, name, sqlType, fallback)
		}
	}
	return fallback
}

// Integer is Column for whole numbers, which are -1 where absent.
func (db *DB) Integer(table string, names ...string) string {
	return db.Column(table, "INTEGER", "-1", names...)
}

// Field is a column, or several names for it with bars between, and where its value goes.
type Field struct {
	names string
	into  any // *int64, *float64 or *string
}

// Col returns a Field.
func Col[T int64 | float64 | string](names string, into *T) Field { return Field{names, into} }

// Scan visits each row of a table, if the database has it. rest ends the query, as "LIMIT 1" does.
// Absent values are -1, 0 and "" by type.
func (db *DB) Scan(table, rest string, visit func(), fields ...Field) {
	if !db.Has(table) {
		return
	}
	columns, into := make([]string, len(fields)), make([]any, len(fields))
	for i, f := range fields {
		names := strings.Split(f.names, "|")
		switch into[i] = f.into; f.into.(type) {
		case *int64:
			columns[i] = db.Integer(table, names...)
		case *float64:
			columns[i] = db.Column(table, "REAL", "0.0", names...)
		default:
			columns[i] = db.Column(table, "TEXT", "''", names...)
		}
	}
	db.Each("SELECT "+strings.Join(columns, ", ")+" FROM "+table+" "+rest, into, visit)
}

// Each runs a query, and visits each row once its values are in into.
func (db *DB) Each(query string, into []any, visit func()) {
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
