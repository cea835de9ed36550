package digest

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
)

// namePattern matches what Name gives, and finds the rank and the source's key.
var namePattern = regexp.MustCompile(`^rank-(?:(\d{5,7})|unknown)(?:-\d{1,7})?\.([0-9a-f]{12})\.parquet$`)

// Name returns the name of a digest's file. Several devices of one source may have one rank, and place tells them apart.
func Name(rank, place int, key string) string {
	name := "rank-unknown"
	if rank != capture.None {
		name = fmt.Sprintf("rank-%05d", rank)
	}
	if place > 0 {
		name += fmt.Sprint("-", place)
	}
	return name + "." + key + ".parquet"
}

// KeyOf returns the source's key in a name that Name gave, or "".
func KeyOf(name string) string {
	if m := namePattern.FindStringSubmatch(name); m != nil {
		return m[2]
	}
	return ""
}

// RankOf returns the rank in a name that Name gave, or None.
func RankOf(name string) int { return reader.FirstNumber(namePattern, name) }

// Reader finds and reads digests.
type Reader struct {
	// Describe returns the description of the format that a digest names.
	Describe func(name string) capture.Format
}

// Format implements reader.Reader.
func (Reader) Format() capture.Format { return capture.Format{} }

// Claim goes by the name too, so that a digest whose beginning is lost is still refused as one.
func (Reader) Claim(f *input.File, head []byte) (reader.Claim, bool) {
	name := path.Base(f.Path)
	c := reader.Claim{Rank: RankOf(name)}
	if strings.Count(name, "-") > 1 { // its process's rank, and not its own
		c.Rank = capture.None
	}
	return c, Sniff(head) || KeyOf(name) != ""
}

// Recordings implements reader.Reader.
func (r Reader) Recordings(claims []reader.Claim) []reader.Recording {
	all := make([]reader.Recording, len(claims))
	for i, c := range claims {
		origin := &reader.Origin{Key: KeyOf(path.Base(c.File.Path))}
		all[i] = reader.Recording{Name: c.File.Name, Files: []*input.File{c.File}, Rank: c.Rank, Origin: origin,
			Read: func(ctx context.Context, _ reader.Options) ([]*capture.Rank, error) {
				return r.read(ctx, c.File, origin)
			}}
	}
	return all
}

func (r Reader) read(ctx context.Context, f *input.File, origin *reader.Origin) ([]*capture.Rank, error) {
	data, err := f.ReadAll(ctx, MaxBytes)
	if err != nil {
		return nil, err
	}
	d, err := Read(data)
	if err != nil {
		return nil, err
	}
	origin.Source, origin.Rank, origin.Expected, origin.Notes = d.Source, d.Rank.ID, d.Expected, d.Notes
	if d.Unreadable != "" {
		return nil, errors.New(d.Unreadable)
	}
	format := &d.Rank.Format
	if *format = r.Describe(format.Name); d.Version < 2 && format.Has(capture.HostSpans) {
		const renew = "run rankbook digest on the traces again"
		origin.Lacks = "what the host was doing, modules and memory over time; to have them, " + renew
		format.Features &^= capture.HostSpans | capture.MemoryCounters
		format.HowTo.HostSpans, format.HowTo.Stacks, format.HowTo.Memory = renew, renew, renew
	}
	return []*capture.Rank{d.Rank}, nil
}
