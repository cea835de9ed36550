// Package engine runs SQL over relations with SQLite.
//
// Each query gets an empty database in memory, in which the relations that it
// names are virtual tables: SQLite asks for their cells one by one, and nothing
// is loaded first. What a database would do with sorting and indexes, the tables
// do themselves (index.go), which on a million events is several times faster.
package engine

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/rankbook/rankbook/analysis/internal/relation"
)

// Limits on a result, which is held in memory at some 40 bytes a value.
const (
	MostRows   = 10_000_000
	MostValues = 50_000_000

	mostValueBytes = 16 << 20
)

// pool has a driver of its own, so that the functions and the module are on no
// other connection in the process. Without _dqs=0, a mistyped "column" would be taken for a string.
var pool = sync.OnceValues(func() (*sql.DB, error) {
	d := &sqlite.Driver{}
	if err := errors.Join(d.RegisterModule(moduleName, module{}), registerFunctions(d)); err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector{d})
	db.SetMaxIdleConns(0)
	return db, nil
})

type connector struct{ driver *sqlite.Driver }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	return c.driver.Open(":memory:?_dqs=0")
}
func (c connector) Driver() driver.Driver { return c.driver }

// connection is what this package needs of the driver's, beyond database/sql.
type connection interface {
	sqlite.AuthorizerRegisterer
	ColumnInfo(query string) ([]sqlite.ColumnInfo, error)
}

// Database serves one query. Close it afterwards.
type Database struct {
	ctx    context.Context
	conn   *sql.Conn
	Tables []*Table // in the order in which they were added
	// trusted is set while this package's own statements run.
	trusted bool
}

// Open returns a database without tables, which can only be read.
func Open(ctx context.Context) (*Database, error) {
	db, err := pool()
	if err != nil {
		return nil, err
	}
	d := &Database{ctx: ctx}
	if d.conn, err = db.Conn(ctx); err != nil {
		return nil, err
	}
	_, attachErr := sqlite.Limit(d.conn, lib.SQLITE_LIMIT_ATTACHED, 0)
	_, lengthErr := sqlite.Limit(d.conn, lib.SQLITE_LIMIT_LENGTH, mostValueBytes)
	if err := errors.Join(attachErr, lengthErr, d.raw(func(c connection) error { return c.RegisterAuthorizer(d.authorize) })); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Database) raw(f func(connection) error) error {
	return d.conn.Raw(func(c any) error { return f(c.(connection)) })
}

func (d *Database) authorize(action sqlite.AuthorizerActionCode, _, _, _, _ string) sqlite.AuthorizerReturnCode {
	if d.trusted || action == sqlite.AuthSelect || action == sqlite.AuthRead || action == sqlite.AuthFunction || action == sqlite.AuthRecursive {
		return sqlite.AuthorizerOK
	}
	return sqlite.AuthorizerDeny
}

// Close frees the database.
func (d *Database) Close() {
	_ = d.conn.Close() // it holds nothing to lose
	for _, t := range d.Tables {
		tables.Delete(t.id)
	}
}

// Add makes a relation a table of that name.
func (d *Database) Add(name string, r *relation.Relation) error {
	t := newTable(d.ctx, name, r)
	d.Tables, d.trusted = append(d.Tables, t), true
	defer func() { d.trusted = false }()
	_, err := d.conn.ExecContext(d.ctx, fmt.Sprintf("CREATE VIRTUAL TABLE %s USING %s(%s)", quote(name), moduleName, t.id))
	return plain(err)
}

// quote spells any name as an identifier. A pivot's columns are named by values from a trace.
func quote(name string) string {
	return `"` + strings.NewReplacer(`"`, `""`, "\x00", " ").Replace(name) + `"`
}

// Column is a column of a result.
type Column struct {
	Name string
	// Table and Origin name the column that it copies. They are empty for a computed one.
	Table, Origin string
}

// Check compiles a query without running it, and returns its columns.
func (d *Database) Check(query string) (columns []Column, err error) {
	err = d.raw(func(c connection) error {
		infos, err := c.ColumnInfo(query)
		for _, info := range infos {
			columns = append(columns, Column{info.Name, info.TableName, info.OriginName})
		}
		return err
	})
	return columns, plain(err)
}

// Run calls each with every row of a query that has passed Check, in a slice that it uses again.
func (d *Database) Run(query string, columns int, args []any, each func(row []any)) error {
	// The driver heeds an interrupt only until the first row, so all the work is made to come before that.
	most := min(MostRows, MostValues/max(1, columns))
	whole := fmt.Sprintf(`WITH "the result" AS MATERIALIZED (SELECT * FROM (%s
		) LIMIT %d) SELECT (SELECT count(*) FROM "the result"), * FROM "the result"`, query, most+1)
	rows, err := d.conn.QueryContext(d.ctx, whole, args...)
	if err != nil {
		return plain(err)
	}
	defer rows.Close()
	count, row := 0, make([]any, columns)
	into := []any{&count}
	for i := range row {
		into = append(into, &row[i])
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if count > most {
			return ErrTooLarge
		}
		each(row)
	}
	return plain(rows.Err())
}

// ErrTooLarge is a result past MostRows or MostValues.
var ErrTooLarge = errors.New("the result is too large")

var decoration = regexp.MustCompile(`^(?:SQL logic error|authorization denied): | \(\d+\)$`)

// plain takes the driver's wording of the error code off SQLite's message.
func plain(err error) error {
	if fault := (*sqlite.Error)(nil); errors.As(err, &fault) {
		return errors.New(decoration.ReplaceAllString(fault.Error(), ""))
	}
	return err
}
