package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/internal/atomicfile"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/progress"
	"github.com/rankbook/rankbook/internal/text"
)

// unit is a recording, with what the search knows of it.
type unit struct {
	reader.Recording
	hinted int  // the rank that its path suggests, or None
	named  bool // the user named it, so it is never passed over
}

func newUnit(r reader.Recording) *unit {
	u := &unit{Recording: r, hinted: reader.RankInPath(r.Files[0].Path), named: slices.ContainsFunc(r.Files, func(f *input.File) bool { return f.Named })}
	switch {
	case r.Origin != nil: // the folders above a digest say nothing of its rank
		u.hinted = capture.None
	case r.Name != r.Files[0].Name && r.Rank != capture.None: // one folder may hold several ranks
		u.hinted = r.Rank
	}
	return u
}

// failedUnit stands for a file that must not be passed over, and cannot be read.
func failedUnit(f *input.File, hinted int, err error) *unit {
	return &unit{hinted: hinted, named: true, Recording: reader.Recording{Name: f.Name, Files: []*input.File{f}, Rank: capture.None,
		Read: func(context.Context, reader.Options) ([]*capture.Rank, error) { return nil, err }}}
}

// absentUnit stands for input that is known only by name.
func absentUnit(name string, rank int) *unit {
	return &unit{Recording: reader.Recording{Name: name, Rank: rank}, hinted: rank}
}

// size returns the bytes that the unit takes as stored.
func (u *unit) size() (n int64) {
	for _, f := range u.Files {
		n += f.Size
	}
	return n
}

// listing is what a search found. Its units are in an order that depends only on the files' names.
type listing struct {
	sources     []string
	units       []*unit
	warnings    []string
	assumptions []string
	search      input.Search
	nearMiss    string // why the first file that came close to being a trace is none
}

func (l *listing) close() { l.search.Close() }

func newListing(sources []string) *listing {
	l := &listing{sources: slices.Clone(sources)}
	l.search.Skip = func(name string, folder bool) bool {
		_, unfinished := atomicfile.Unfinished(path.Base(name))
		for _, r := range readers {
			if s, ok := r.(reader.Skipper); ok && folder {
				if why := s.Skip(name); why != "" {
					l.nearMiss = cmp.Or(l.nearMiss, why)
					return true
				}
			}
		}
		return unfinished
	}
	return l
}

func findPaths(ctx context.Context, paths []string) (*listing, error) {
	if len(paths) == 0 {
		return nil, errors.New("no path was given; name a trace, a folder of traces or an archive")
	}
	if len(paths) == 1 && paths[0] == DemoPath {
		return findDemo(ctx)
	}
	l := newListing(paths)
	var files []*input.File
	var cleaned []string
	bySource := make([][]*input.File, len(paths))
	for i, name := range paths {
		var err error
		if bySource[i], err = l.listPath(ctx, name); err != nil {
			return nil, err
		}
		files, cleaned = append(files, bySource[i]...), append(cleaned, filepath.Clean(name))
	}
	for _, f := range files {
		for _, r := range readers {
			if c, ok := r.(reader.Companion); ok && f.Disk != "" && (f.Named || slices.Contains(cleaned, filepath.Dir(f.Disk))) {
				files = append(files, c.Companions(f, &l.search)...)
			}
		}
	}
	if err := l.sort(ctx, files, bySource); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// listPath also takes "~" and patterns such as "run/rank*.json", since a notebook has no shell to expand them.
func (l *listing) listPath(ctx context.Context, name string) ([]*input.File, error) {
	if name == "" {
		return nil, errors.New("the path is empty; name a trace, a folder of traces or an archive")
	}
	matches := []string{name}
	if _, err := os.Lstat(name); err != nil {
		pattern := name
		if home, err := os.UserHomeDir(); err == nil && (name == "~" || strings.HasPrefix(name, "~/")) {
			pattern = home + name[1:]
		}
		if found, _ := filepath.Glob(pattern); len(found) > 0 { // a bad pattern matches nothing
			matches = found
		}
	}
	var files []*input.File
	for _, match := range matches {
		found, err := l.search.Path(ctx, match)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("%s: %w; check the path", match, err)
		case err != nil:
			return nil, fmt.Errorf("%s: %w; name a file or folder that you can read", match, err)
		}
		files = append(files, found...)
	}
	return files, nil
}

func findFS(ctx context.Context, fsys fs.FS, name string) (*listing, error) {
	l := newListing([]string{name})
	files, err := l.search.FS(ctx, fsys)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if err := l.sort(ctx, files, [][]*input.File{files}); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// sort tells traces from other files and makes units of them. Each source must have some.
func (l *listing) sort(ctx context.Context, files []*input.File, bySource [][]*input.File) error {
	progress.Report(ctx, "searching", 0, 0)
	used := map[*input.File]bool{}
	if err := l.add(ctx, files, used, 0); err != nil {
		return err
	}
	for _, problem := range l.search.Problems {
		l.warnings = append(l.warnings, problem+"; any traces in it are left out")
	}
	for i, own := range bySource {
		// A source with no files of its own may only repeat another.
		if slices.ContainsFunc(own, func(f *input.File) bool { return used[f] }) || len(own) == 0 && len(l.units) > 0 && !emptyFolder(l.sources[i]) {
			continue
		}
		problem := fmt.Sprintf("%s has no traces among its %s", l.sources[i], text.Plural(len(own), "file"))
		if len(own) == 0 && l.nearMiss != "" {
			problem = l.sources[i] + " has no traces"
		} else if len(own) == 0 {
			problem = l.sources[i] + " is empty"
		}
		if len(l.units) == 0 {
			return errors.New(strings.Join(append([]string{problem}, append(l.search.Problems, cmp.Or(l.nearMiss, whatIsRead()))...), "; "))
		}
		l.warnings = append(l.warnings, problem+"; check the path")
	}
	return nil
}

func emptyFolder(name string) bool {
	entries, err := os.ReadDir(name)
	return err == nil && len(entries) == 0
}

// maxNesting is how many archives deep the search goes.
const maxNesting = 3

// add makes units of files, and notes in used which files they came from.
func (l *listing) add(ctx context.Context, files []*input.File, used map[*input.File]bool, depth int) error {
	files = withoutUnfinished(files)
	ids, readers := make([]identity, len(files)), allReaders()
	err := parallel.Each(ctx, len(files), func(i int) error {
		ids[i] = identify(ctx, files[i], readers)
		return nil
	})
	if err != nil {
		return err
	}
	before := len(l.units)
	l.addUnits(files, ids, readers, used)
	// An archive that lies beside traces is most often a copy of them, or another run.
	loose := len(l.units) > before
	var unnamed []*input.File
	for i, f := range files {
		switch {
		case !ids[i].archive:
		case !f.Named && !namedLikeTrace(f):
			unnamed = append(unnamed, f)
		case loose && !f.Named && reader.RankInName(f.Base()) == capture.None && !strings.Contains(f.Base(), ".json"):
			l.warnings = append(l.warnings, f.Name+" was not opened, since it lies beside other traces; name it to read it")
		case depth == maxNesting:
			l.nearMiss = fmt.Sprintf("%s was not opened, since the limit is %d archives inside each other; unpack the outer ones", f.Name, maxNesting)
			l.warnings = append(l.warnings, l.nearMiss)
		default:
			if err := l.addArchive(ctx, f, used, depth); err != nil {
				return err
			}
		}
	}
	// Checkpoints and documents are zip archives too, so one that is not named as an archive is a last resort.
	if len(l.units) > 0 || depth > 0 {
		return nil
	}
	for _, f := range unnamed {
		if err := l.addArchive(ctx, f, used, depth); err != nil {
			return err
		}
	}
	return nil
}

// addUnits lets each reader gather its claims, and keeps the units in the order of their files.
func (l *listing) addUnits(files []*input.File, ids []identity, readers []reader.Reader, used map[*input.File]bool) {
	var units []*unit
	claims, place := make([][]reader.Claim, len(readers)), make(map[*input.File]int, len(files))
	for i, f := range files {
		place[f] = i
		switch id := ids[i]; {
		case id.reader != capture.None:
			claims[id.reader] = append(claims[id.reader], id.claim)
		case id.problem != nil && (f.Named || id.damaged && namedLikeTrace(f)):
			units = append(units, failedUnit(f, reader.RankInPath(f.Path), id.problem))
		case id.nearMiss && l.nearMiss == "":
			l.nearMiss = fmt.Sprintf("%s: %v", f.Name, id.problem)
		}
	}
	for i, own := range claims {
		if len(own) > 0 {
			for _, r := range readers[i].Recordings(own) {
				units = append(units, newUnit(r))
			}
			for _, c := range own { // one that was passed over is a copy of another
				used[c.File] = len(units) > 0
			}
		}
	}
	slices.SortStableFunc(units, func(a, b *unit) int { return place[a.Files[0]] - place[b.Files[0]] })
	for _, u := range units {
		for _, f := range u.Files {
			used[f] = true
		}
	}
	l.units = append(l.units, units...)
}

// withoutUnfinished leaves out files such as "a.json.tmp" that lie beside the finished one.
func withoutUnfinished(files []*input.File) []*input.File {
	finished := map[string]bool{}
	for _, f := range files {
		finished[f.Path] = f.Size > 0
	}
	return slices.DeleteFunc(slices.Clone(files), func(f *input.File) bool {
		ending := unfinishedEnding.FindString(path.Ext(f.Path))
		return ending != "" && finished[strings.TrimSuffix(f.Path, ending)]
	})
}

func (l *listing) addArchive(ctx context.Context, f *input.File, used map[*input.File]bool, depth int) error {
	entries, cutShort, err := l.search.Archive(ctx, f)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if errors.Is(err, input.ErrLimit) {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	if cutShort {
		l.warnings = append(l.warnings, fmt.Sprintf("%s is damaged or cut short after %s, and any beyond are lost; copy it again", f.Name, text.Plural(len(entries), "file")))
	}
	before := len(l.units)
	if err == nil {
		if err := l.add(ctx, entries, used, depth+1); err != nil {
			return err
		}
		if len(l.units) == before && f.Named {
			err = fmt.Errorf("it has no traces among its %s; %s", text.Plural(len(entries), "file"), cmp.Or(l.nearMiss, whatIsRead()))
		}
	}
	if err != nil {
		l.units = append(l.units, failedUnit(f, reader.RankInName(f.Base()), err))
	}
	used[f] = len(l.units) > before
	return nil
}
