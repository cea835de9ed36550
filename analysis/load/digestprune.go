package load

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/format/digest"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/internal/atomicfile"
	"github.com/rankbook/rankbook/internal/text"
)

// A leftover is a source that is gone, with the digests that were made of it.
type leftover struct {
	source string
	names  []string
}

// leftovers finds the digests that would be counted though their traces are gone. A digest may be the
// only copy of its trace, so one from another path or host is left alone unless its key proves where it lay.
func (w *digester) leftovers(found *listing, local bool) []leftover {
	current, ranks := map[string]bool{}, map[int]bool{}
	for u, key := range w.keys {
		current[key], ranks[u.rank()] = true, true
	}
	here, _ := os.Getwd()
	// A source's name may be relative to where an earlier run began.
	bases, searched := map[string]bool{here: true}, []string(nil)
	for _, source := range found.sources {
		searched = append(searched, placeOf(here, source))
		for dir := placeOf(here, source); ; dir = filepath.Dir(dir) {
			if bases[dir] = true; dir == filepath.Dir(dir) {
				break
			}
		}
	}
	if len(found.warnings) > 0 { // some of it could not be searched
		searched = nil
	}
	var all []leftover
	for _, key := range slices.Sorted(maps.Keys(w.existing)) {
		names := w.existing[key]
		name := names[len(names)-1] // unfinished files sort first
		// With traces on their own disks, hosts would otherwise each read all the others' digests.
		if id := digest.RankOf(name); current[key] || local && !ranks[id] && !ranks[capture.None] {
			continue
		}
		data, _ := os.ReadFile(filepath.Join(w.dir, name))
		source := digest.SourceOf(data)
		for base := range bases {
			place := placeOf(base, source)
			proved := slices.ContainsFunc([]int{capture.None, digest.RankOf(name), reader.RankInPath(filepath.ToSlash(place))}, func(hinted int) bool {
				return sourceKey(w.host, base, source, hinted, 0) == key
			})
			if proved && isGone(place, searched) {
				all = append(all, leftover{source, names})
				break
			}
		}
	}
	return all
}

// isGone judges a source that the search did not find. One inside an archive has no path of its own.
func isGone(place string, searched []string) bool {
	_, err := os.Lstat(place)
	return errors.Is(err, fs.ErrNotExist) || slices.ContainsFunc(searched, func(root string) bool {
		rel, err := filepath.Rel(root, place)
		return err == nil && filepath.IsLocal(rel)
	})
}

// settleLeftovers removes the leftovers, or warns of them.
func (o DigestOptions) settleLeftovers(w *digester, all []leftover, summary *DigestSummary) error {
	for _, l := range all {
		if !o.Prune {
			summary.Warnings = append(summary.Warnings, fmt.Sprintf("%s is gone, but still counts through %s in %s, such as %s; add --prune to remove what is left over",
				l.source, text.Plural(len(l.names), "digest"), w.dir, l.names[len(l.names)-1]))
			continue
		}
		for _, name := range l.names {
			path := filepath.Join(w.dir, name)
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s is left over and cannot be removed: %w; delete it", path, input.Plain(err))
			}
			if _, unfinished := atomicfile.Unfinished(name); !unfinished {
				summary.Removed++
			}
		}
	}
	return nil
}
