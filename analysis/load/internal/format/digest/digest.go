// Package digest stores one rank's capture as a Parquet file.
//
// Each device event is a row. Some columns are for people, who can query them
// with DuckDB or pandas; the rest are indexes into tables of operators, calls,
// groups and so on (columns.go). Those tables are not rows of events, so they
// lie in the file's metadata in a compact form of our own (tables.go).
//
// The metadata ends with a stamp: the format's version and a checksum of the
// whole file. Both are verified before anything else is parsed.
package digest

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/internal/parallel"
)

// Version is the format that Write writes. Read takes this and every earlier one.
const Version = 2

// MaxBytes bounds a digest, which is read into memory. It is room for some 100 million events.
const MaxBytes = 2 << 30

// Errors that Read wraps.
var (
	ErrDamaged = errors.New("the digest is damaged, cut short or was rewritten by another program")
	ErrNewer   = errors.New("the digest is of a newer format than this rankbook reads")
)

// A Digest is a rank and where it came from.
type Digest struct {
	// Rank has no events, and perhaps no ID, when Unreadable is set. Of its Format only the name is stored.
	Rank *capture.Rank
	// Version is that of the file that it was read from.
	Version int
	// Source names the input as messages do, and Key identifies it.
	Source, Key string
	// Fingerprint changes when the input does.
	Fingerprint string
	// Parts is the number of digests made of the input: one for each rank in it.
	Parts int
	// Expected lists the job's ranks where the rank records no world size, so
	// that a missing digest can be noticed.
	Expected []reader.Run
	// Unreadable says why the input could not be read.
	Unreadable string
	// Notes are warnings about the search that found the input.
	Notes []string
}

// Runs describes a set of ranks, which may come in any order and more than once.
func Runs(ranks []int) []reader.Run {
	var runs []reader.Run
	for _, id := range slices.Sorted(slices.Values(ranks)) {
		if last := len(runs) - 1; last >= 0 && id <= runs[last].Last+1 {
			runs[last].Last = id
		} else {
			runs = append(runs, reader.Run{First: id, Last: id})
		}
	}
	return runs
}

// marker is the first column's name, and begins its value. That column is not
// compressed, so the marker lies in the first bytes whether or not there are rows.
const marker = "rankbook_digest"

// Sniff reports whether a file that begins with head is a digest.
func Sniff(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PAR1")) && bytes.Contains(head[:min(len(head), 256)], []byte(marker))
}

const (
	sourceKey = "rankbook.source"
	tablesKey = "rankbook.tables"
	stampKey  = "rankbook.version" // metadata is sorted by key, so this comes last
	sumDigits = 8
	stampNear = 4 << 10 // of the end
)

var stampPattern = regexp.MustCompile(marker + ` version=(\d{1,9}) crc32c=([0-9a-f]{8})`)

// stamp finds the version, and the place of the checksum.
func stamp(data []byte) (version, sumAt int, ok bool) {
	from := max(0, len(data)-stampNear)
	from += max(0, bytes.LastIndex(data[from:], []byte(marker+" version=")))
	m := stampPattern.FindSubmatchIndex(data[from:])
	if m == nil {
		return 0, 0, false
	}
	version, err := strconv.Atoi(string(data[from+m[2] : from+m[3]]))
	return version, from + m[4], err == nil
}

// checksum covers every byte but its own.
func checksum(data []byte, sumAt int) string {
	table := crc32.MakeTable(crc32.Castagnoli)
	return fmt.Sprintf("%08x", crc32.Update(crc32.Checksum(data[:sumAt], table), table, data[sumAt+sumDigits:]))
}

// Write writes d to w, and returns its size.
func Write(w io.Writer, d *Digest) (int, error) {
	data, err := encode(d, Version)
	if err != nil {
		return 0, err
	}
	return w.Write(data)
}

func encode(d *Digest, version int) ([]byte, error) {
	tables, err := packTables(d, version)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	out := parquet.NewGenericWriter[row](&file,
		parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(1<<20), parquet.PageBufferSize(64<<10),
		parquet.KeyValueMetadata("rankbook.host", d.Rank.Host),
		parquet.KeyValueMetadata("rankbook.device", d.Rank.Device.Name),
		parquet.KeyValueMetadata(sourceKey, d.Source),
		parquet.KeyValueMetadata("rankbook.synthetic", strconv.FormatBool(d.Rank.Synthetic)),
		parquet.KeyValueMetadata(tablesKey, tables),
		parquet.KeyValueMetadata(stampKey, fmt.Sprintf("%s version=%d crc32c=00000000", marker, version)))
	if err := errors.Join(writeRows(out, d.Rank, version), out.Close()); err != nil {
		return nil, err
	}
	data := file.Bytes()
	_, sumAt, ok := stamp(data)
	switch {
	case len(data) > MaxBytes:
		return nil, fmt.Errorf("the digest would be over the limit of %d GiB; record fewer steps", MaxBytes>>30)
	case !ok:
		return nil, errors.New("the digest's stamp is not where it should be; please report this as a fault in rankbook")
	}
	copy(data[sumAt:], checksum(data, sumAt))
	return data, nil
}

// Read reads the digest that is all of data. Its errors give the remedy and do not name the file.
func Read(data []byte) (*Digest, error) {
	const remedy = "delete it and run rankbook digest again"
	version, sumAt, ok := stamp(data)
	switch {
	case ok && version > Version && string(data[sumAt:sumAt+sumDigits]) != checksum(data, sumAt): // a later format may sum its bytes another way
		return nil, fmt.Errorf("%w (version %d, not %d), or else %w; upgrade rankbook, or digest the traces again with this one", ErrNewer, version, Version, ErrDamaged)
	case !ok || string(data[sumAt:sumAt+sumDigits]) != checksum(data, sumAt):
		return nil, fmt.Errorf("%w; %s", ErrDamaged, remedy)
	case version > Version:
		return nil, fmt.Errorf("%w (version %d, not %d); upgrade rankbook, or digest the traces again with this one", ErrNewer, version, Version)
	}
	d, err := parse(data, version)
	if err == nil {
		err = d.Rank.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("%w (%w); %s", ErrDamaged, err, remedy)
	}
	return d, nil
}

// SourceOf returns the name of the input that a sound digest was made of, or "", without reading its rows.
func SourceOf(data []byte) string {
	if _, sumAt, ok := stamp(data); !ok || string(data[sumAt:sumAt+sumDigits]) != checksum(data, sumAt) {
		return ""
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return ""
	}
	source, _ := file.Lookup(sourceKey)
	return source
}

func parse(data []byte, version int) (*Digest, error) {
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	tables, _ := file.Lookup(tablesKey)
	var d *Digest
	var events capture.Events
	var ofColumns error
	parallel.Do(func() { d, err = unpackTables(tables, version) }, func() { ofColumns = readColumns(file, &events, version) })
	if err != nil {
		return nil, err
	}
	d.Version, d.Rank.Events = version, events
	return d, ofColumns
}
