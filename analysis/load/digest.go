package load

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/format/digest"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/internal/atomicfile"
	"github.com/rankbook/rankbook/internal/text"
)

// DigestOptions says which traces to digest. The zero value takes them all.
type DigestOptions struct {
	// Shard, which counts from 0, is this caller's place among Shards that are
	// given the same paths. Zero Shards is one.
	Shard, Shards int
	// Local says that the paths are on this host's own disk, so that the same
	// path on another host is another trace.
	Local bool
	// Prune removes the digests whose traces are gone. Otherwise a warning names them.
	Prune bool

	// Ranks, Jobs, Memory, Strict and AllHostSpans are as in Options. An event table is
	// digested whole if it has any of Ranks.
	Ranks        []int
	Jobs         int
	Memory       int64
	Strict       bool
	AllHostSpans bool
}

// DigestSummary tells what Digest did.
type DigestSummary struct {
	Written int   // digests made
	Current int   // digests that were up to date already
	Bytes   int64 // the size of both together
	Removed int   // digests whose traces are gone, with Prune
	// Warnings tells of damage to the traces. The digests keep them too.
	Warnings []string
}

// Digest writes to dir one Parquet file for each rank at the paths, or for each
// profiling window where a rank has several. Open reads digests many times
// faster than traces and gives the same figures.
//
// Each file is written whole or not at all, and those that are up to date are
// left alone, so a run that was stopped can be repeated. Several callers with
// different shards may write to one dir at once.
func Digest(ctx context.Context, dir string, paths []string, options DigestOptions) (DigestSummary, error) {
	summary, err := options.digest(ctx, dir, paths)
	if err != nil {
		return summary, oneLine(err)
	}
	if options.Strict && len(summary.Warnings) > 0 {
		return summary, strictRefusal(summary.Warnings)
	}
	return summary, nil
}

func (o DigestOptions) digest(ctx context.Context, dir string, paths []string) (DigestSummary, error) {
	var summary DigestSummary
	if o.Shards = cmp.Or(o.Shards, 1); o.Shard < 0 || o.Shard >= o.Shards {
		return summary, fmt.Errorf("there is no shard %d of %d; shards count from 0", o.Shard, o.Shards)
	}
	found, err := findPaths(ctx, paths)
	if err != nil {
		return summary, err
	}
	defer found.close()
	reading := Options{Ranks: o.Ranks, Jobs: o.Jobs, Memory: o.Memory}
	traces := slices.DeleteFunc(slices.Clone(found.units), func(u *unit) bool { return u.Origin != nil })
	if len(traces) == 0 {
		return summary, fmt.Errorf("%s has only digests, which every command reads as they are; name the traces", paths[0])
	}
	// A digest may replace a digest, but no other trace that a link leads to.
	ctx = atomicfile.WithGuard(ctx, atomicfile.Guard{IsTrace: func(path string) bool { return digest.KeyOf(filepath.Base(path)) == "" && IsTrace(path) }})
	w, err := newDigester(dir, traces, found.warnings, o.Local)
	if err != nil {
		return summary, err
	}
	w.wanted, w.keep = reading.wanted(), reader.Options{AllHostSpans: o.AllHostSpans}
	traces = reading.chosen(traces)
	for _, u := range traces {
		if id := u.rank(); id != capture.None && w.wanted(id) {
			w.ranks = append(w.ranks, id)
		}
	}
	units := share(traces, o.Shard, o.Shards)
	if err := fitsOneAtATime(ctx, units); err != nil {
		return summary, err
	}
	outcomes := make([]outcome, len(units))
	err = reading.eachUnit(ctx, units, func(ctx context.Context, i int) (err error) {
		outcomes[i], err = w.digest(ctx, units[i])
		return err
	})
	if err != nil {
		return summary, err
	}
	summary.Warnings = slices.Clone(found.warnings)
	var failure error
	for _, out := range outcomes {
		summary.Written, summary.Current, summary.Bytes = summary.Written+out.Written, summary.Current+out.Current, summary.Bytes+out.Bytes
		summary.Warnings, failure = append(summary.Warnings, out.Warnings...), cmp.Or(failure, out.failure)
	}
	if o.Shard == 0 {
		if err := o.settleLeftovers(w, w.leftovers(found, o.Local), &summary); err != nil {
			return summary, err
		}
	}
	cleanAll(summary.Warnings)
	// One shard's bad luck must not fail a job whose other shards have traces.
	if summary.Written+summary.Current > 0 || len(units) < len(traces) {
		return summary, nil
	}
	if len(o.Ranks) > 0 {
		return summary, cmp.Or(failure, fmt.Errorf("%s has no trace of %s; ask for ranks that it has", paths[0], text.Ranks(o.Ranks)))
	}
	return summary, cmp.Or(failure, fmt.Errorf("%s has no traces; %s", paths[0], whatIsRead()))
}

// share deals the ranks out in turn, so that one shard has all of a rank's windows.
func share(units []*unit, shard, shards int) []*unit {
	units = slices.Clone(units)
	slices.SortStableFunc(units, func(a, b *unit) int { return cmp.Compare(a.rank(), b.rank()) })
	var own []*unit
	turn := -1
	for i, u := range units {
		if i == 0 || u.rank() == capture.None || u.rank() != units[i-1].rank() {
			turn++
		}
		if turn%shards == shard {
			own = append(own, u)
		}
	}
	return own
}

// A digester writes digests to one folder. A digest's name holds the key of its
// source, so a digester touches only its own sources' files and needs no lock.
type digester struct {
	dir      string
	host     string // part of every key, where the traces are on its own disk
	keys     map[*unit]string
	existing map[string][]string // names, by key
	notes    []string
	ranks    []int // of all shards, as far as they are known before reading
	keep     reader.Options
	wanted   func(rank int) bool
}

func newDigester(dir string, units []*unit, notes []string, local bool) (*digester, error) {
	host := ""
	if local {
		var err error
		if host, err = os.Hostname(); err != nil {
			return nil, fmt.Errorf("this host's name, which tells its traces from other hosts', is unknown: %w", err)
		}
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot write to %s: %w; name a folder that you can write to", dir, input.Plain(err))
	}
	w := &digester{dir: dir, host: host, keys: sourceKeys(units, host), existing: map[string][]string{}, notes: notes}
	for _, entry := range entries {
		name := entry.Name()
		whole, unfinished := atomicfile.Unfinished(name)
		if key := digest.KeyOf(whole); key != "" && (unfinished || entry.Type().IsRegular()) {
			w.existing[key] = append(w.existing[key], name)
		}
	}
	return w, nil
}

// sourceKeys names each unit by where it lies.
func sourceKeys(units []*unit, host string) map[*unit]string {
	here, _ := os.Getwd() // without it a relative path still names one source
	keys, seen := map[*unit]string{}, map[string]int{}
	for _, u := range units {
		first := sourceKey(host, here, u.Name, u.hinted, 0)
		keys[u] = sourceKey(host, here, u.Name, u.hinted, seen[first])
		seen[first]++
	}
	return keys
}

// sourceKey takes the rank too, since one folder may hold several Ascend ranks.
func sourceKey(host, here, name string, hinted, repeat int) string {
	return shortHash(fmt.Sprintf("%s\x00%s\x00%d\x00%d", host, placeOf(here, name), hinted, repeat))
}

func placeOf(here, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(here, name)
}

func shortHash(s string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(s))) }

// fingerprint changes with the unit's files, and with the program, whose readers may have been fixed.
func (w *digester) fingerprint(u *unit) string {
	var b strings.Builder
	fmt.Fprintln(&b, digest.Version, programVersion(), w.notes, w.keep)
	for _, f := range u.Files {
		fmt.Fprintln(&b, f.Path, f.Size, f.Modified.UnixNano())
	}
	return shortHash(b.String())
}

func programVersion() string {
	const module = "github.com/rankbook/rankbook"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				return m.Version
			}
		}
	}
	return ""
}

// outcome is what came of one unit.
type outcome struct {
	DigestSummary
	failure error // it could not be read
}

func (w *digester) digest(ctx context.Context, u *unit) (outcome, error) {
	d := digest.Digest{Source: u.Name, Key: w.keys[u], Fingerprint: w.fingerprint(u), Notes: w.notes}
	if out, ok := w.current(&d); ok {
		return out, nil
	}
	var out outcome
	ranks, err := u.load(ctx, w.keep)
	switch failed := (result{unit: u, err: err}); {
	case ctx.Err() != nil:
		return out, ctx.Err()
	case errors.Is(err, reader.ErrNotTrace) && !u.named:
	case err != nil:
		// The reason is kept, so that a report made from the digests can give it.
		ranks, d.Unreadable, out.failure = []*capture.Rank{{ID: u.rank()}}, failed.reason(), failed.failure()
	}
	if len(ranks) > 0 && !slices.ContainsFunc(ranks, func(r *capture.Rank) bool { return r.ID == capture.None || w.wanted(r.ID) }) {
		return outcome{}, nil
	}
	if out.failure != nil {
		out.Warnings = []string{out.failure.Error()}
	}
	expected := slices.Clone(w.ranks)
	for _, r := range ranks {
		expected = append(expected, r.ID)
	}
	runs := digest.Runs(expected)
	written, places := map[string]bool{}, map[int]int{}
	for _, r := range ranks {
		if d.Rank, d.Parts, d.Expected = r, len(ranks), nil; r.World == 0 && d.Unreadable == "" {
			d.Expected = runs
		}
		name := digest.Name(r.ID, places[r.ID], d.Key)
		places[r.ID]++
		written[name] = true
		err := atomicfile.Write(ctx, filepath.Join(w.dir, name), func(file io.Writer) error {
			size, err := digest.Write(file, &d)
			out.Bytes += int64(size)
			return err
		})
		if err != nil {
			return out, err
		}
		if d.Unreadable == "" {
			out.Written, out.Warnings = out.Written+1, append(out.Warnings, r.Warnings...)
		}
	}
	// What remains was made of an earlier state of the same source, or by a run that was killed.
	for _, name := range w.existing[d.Key] {
		if path := filepath.Join(w.dir, name); !written[name] {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return out, fmt.Errorf("%s is out of date and cannot be removed: %w; delete it", path, input.Plain(err))
			}
		}
	}
	return out, nil
}

// current reports whether all the source's digests are there, sound and up to
// date. A source that could not be read is always tried again.
func (w *digester) current(want *digest.Digest) (outcome, bool) {
	var out outcome
	names := w.existing[want.Key]
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(w.dir, name))
		if err != nil {
			return out, false
		}
		d, err := digest.Read(data)
		if err != nil || d.Fingerprint != want.Fingerprint || d.Parts != len(names) || d.Unreadable != "" || digest.RankOf(name) != d.Rank.ID {
			return out, false
		}
		out.Current, out.Bytes, out.Warnings = out.Current+1, out.Bytes+int64(len(data)), append(out.Warnings, d.Rank.Warnings...)
	}
	return out, len(names) > 0
}
