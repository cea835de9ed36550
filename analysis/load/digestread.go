package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/format/digest"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
)

// digestName matches what nameDigest gives, and finds the rank and the source's key.
var digestName = regexp.MustCompile(`^rank-(?:(\d{5,7})|unknown)\.([0-9a-f]{12})\.parquet$`)

func nameDigest(d *digest.Digest) string {
	if d.Rank.ID == capture.None {
		return fmt.Sprintf("rank-unknown.%s.parquet", d.Key)
	}
	return fmt.Sprintf("rank-%05d.%s.parquet", d.Rank.ID, d.Key)
}

var unfinishedName = regexp.MustCompile(`^\.(.+)\.\d+\.part$`)

// unfinishedFile recognises a file that atomicfile is writing, or was when its
// process was killed, and returns the name that it would have had.
func unfinishedFile(name string) (whole string, unfinished bool) {
	if strings.HasSuffix(name, ".part") {
		if m := unfinishedName.FindStringSubmatch(name); m != nil {
			return m[1], true
		}
	}
	return name, false
}

// isDigest goes by the name too, so that a digest whose beginning is lost is still refused as one.
func isDigest(f *input.File, head []byte) bool {
	return digest.Sniff(head) || digestName.MatchString(path.Base(f.Path))
}

// asDigest makes u the unit that reads a digest. Reading fills in u.digest.
func (u *unit) asDigest(f *input.File) {
	// The folders above a digest say nothing of its rank.
	u.stated, u.hinted, u.digest = firstNumber(digestName, path.Base(f.Path)), capture.None, new(digest.Digest)
	u.read = func(ctx context.Context) ([]*capture.Rank, error) {
		data, err := f.ReadAll(ctx, digest.MaxBytes)
		if err != nil {
			return nil, err
		}
		d, err := digest.Read(data)
		if err != nil {
			return nil, err
		}
		r := d.Rank
		r.Format = describe(r.Format.Name)
		d.Rank, u.digest = nil, d
		if d.Unreadable != "" {
			u.name, u.stated = d.Source, r.ID
			return nil, errors.New(d.Unreadable)
		}
		return []*capture.Rank{r}, nil
	}
}

// withoutCopies leaves out the digests of traces that are themselves among the
// units, as they are when digests are kept inside the traces' folder.
func withoutCopies(units []*unit) []*unit {
	traces := slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return u.digest != nil })
	if len(traces) == 0 || len(traces) == len(units) {
		return units
	}
	present := map[string]bool{}
	for _, key := range sourceKeys(traces, "") {
		present[key] = true
	}
	return slices.DeleteFunc(slices.Clone(units), func(u *unit) bool {
		m := digestName.FindStringSubmatch(path.Base(u.name))
		return u.digest != nil && m != nil && present[m[2]]
	})
}

// restore gives back what the search that led to the digests knew: its order,
// its warnings and, where no world size tells, which ranks there should be.
func (l *listing) restore(results []result) []result {
	if !slices.ContainsFunc(results, func(r result) bool { return r.digest != nil }) {
		return results
	}
	source := func(r result) string {
		if r.digest == nil {
			return r.name
		}
		return cmp.Or(r.digest.Source, r.name)
	}
	slices.SortStableFunc(results, func(a, b result) int { return cmp.Compare(source(a), source(b)) })
	seen := map[int]bool{capture.None: true}
	for _, u := range l.units {
		seen[u.rank()] = true
	}
	for _, r := range results {
		for _, rank := range r.ranks {
			seen[rank.ID] = true
		}
	}
	var lost []result
	for _, r := range results {
		if r.digest == nil {
			continue
		}
		for _, note := range r.digest.Notes {
			if !slices.Contains(l.warnings, note) {
				l.warnings = append(l.warnings, note)
			}
		}
		for _, run := range r.digest.Expected {
			for id := max(0, run.First); id <= min(run.Last, input.MaxRanks-1); id++ {
				if !seen[id] {
					seen[id] = true
					lost = append(lost, result{unit: &unit{name: "its digest", stated: id, hinted: id}, err: errNoDigest})
				}
			}
		}
	}
	return append(results, lost...)
}

var errNoDigest = errors.New("it is not with the others; run rankbook digest again, with every shard")
