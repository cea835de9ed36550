package load

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/ascend"
	"github.com/rankbook/rankbook/analysis/load/internal/digest"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/progress"
	"github.com/rankbook/rankbook/internal/text"
)

// unit is input that is read in one piece and needs no other: a trace, an
// Ascend rank's folder, an event table.
type unit struct {
	name  string
	files []*input.File
	// stated is the rank as far as the files say before they are read, and
	// hinted the rank that their path suggests. Either may be None.
	stated, hinted int
	named          bool // the user named it, so it is never passed over
	read           func(context.Context) ([]*capture.Rank, error)
	digest         *digest.Digest // nil for a trace; where a digest came from, once it is read
}

// size returns the bytes that the unit takes as stored.
func (u *unit) size() (n int64) {
	for _, f := range u.files {
		n += f.Size
	}
	return n
}

// listing is what a search found. Its units are in an order that depends only on the files' names.
type listing struct {
	sources  []string
	units    []*unit
	warnings []string
	search   input.Search
}

func (l *listing) close() { l.search.Close() }

func newListing(sources []string) *listing {
	l := &listing{sources: slices.Clone(sources)}
	l.search.Skip = func(name string, folder bool) bool {
		_, unfinished := unfinishedFile(path.Base(name))
		return unfinished || folder && ascend.Raw(name)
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
	bySource := make([][]*input.File, len(paths))
	for i, name := range paths {
		var err error
		if bySource[i], err = l.listPath(ctx, name); err != nil {
			return nil, err
		}
		files = append(files, bySource[i]...)
	}
	// One of an Ascend rank's files, or its output folder, stands for the rank.
	for _, f := range files {
		if f.Disk != "" && ascend.PartOf(f) != ascend.NoPart && (f.Named || slices.Contains(paths, filepath.Dir(f.Disk)) || slices.Contains(paths, filepath.Dir(f.Disk)+string(filepath.Separator))) {
			isPart := func(f *input.File) bool { return ascend.PartOf(f) != ascend.NoPart }
			if files = append(files, l.search.Beside(filepath.Dir(f.Disk), isPart)...); ascend.Folder(f) != path.Dir(f.Path) {
				files = append(files, l.search.Beside(filepath.Join(filepath.Dir(f.Disk), ".."), isPart)...)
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
		if len(own) == 0 {
			problem = l.sources[i] + " is empty"
		}
		if len(l.units) == 0 {
			return errors.New(strings.Join(append([]string{problem}, append(l.search.Problems, whatIsRead)...), "; "))
		}
		l.warnings = append(l.warnings, problem+"; check the path")
	}
	return nil
}

func emptyFolder(name string) bool {
	entries, err := os.ReadDir(name)
	return err == nil && len(entries) == 0
}

// identity is what a file's name and beginning say of it.
type identity struct {
	part    ascend.Part
	format  *format
	stated  int
	archive bool
	digest  bool
	problem error // why it is none of those
	damaged bool  // it is broken, and not simply some other kind of file
}

func identify(ctx context.Context, f *input.File) identity {
	id := identity{part: ascend.PartOf(f), stated: capture.None}
	// Other tools use these two names as well.
	if id.part != ascend.NoPart && id.part != ascend.Timeline && id.part != ascend.Analysis {
		return id
	}
	head, err := f.Head(ctx)
	if id.part == ascend.Analysis {
		if !bytes.Contains(head, []byte("StepTraceTime")) && !bytes.Contains(head, []byte("CommAnalyzer")) && ascend.Folder(f) == path.Dir(f.Path) {
			id.part, id.problem = ascend.NoPart, errNotTrace
		}
		return id
	}
	if id.part == ascend.Timeline && (!bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) || ascend.Folder(f) != path.Dir(f.Path)) {
		return id
	}
	if id.archive, id.digest = input.IsArchive(head), isDigest(f, head); id.archive || id.digest {
		return id
	}
	if id.part = ascend.Sniff(head); id.part != ascend.NoPart {
		return id
	}
	for i := range formats {
		if formats[i].sniff(head) {
			if id.format = &formats[i]; id.format.rank != nil {
				id.stated = id.format.rank(head)
			}
			return id
		}
	}
	id.problem, id.damaged = diagnoseHead(head, err)
	return id
}

// diagnoseHead says why a file is of no known format.
func diagnoseHead(head []byte, err error) (problem error, damaged bool) {
	content := bytes.TrimSpace(head)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; ask for the right to read it", err), true
	case err != nil:
		return fmt.Errorf("it cannot be read (%w); copy it again", err), true
	case len(content) == 0:
		return errors.New("it is empty; copy it again, and check that the profiler finished writing"), true
	case bytes.HasPrefix(content, []byte("version https://git-lfs")):
		return errors.New("it is a Git LFS pointer, not the file itself; run git lfs pull"), true
	case content[0] != '{' && content[0] != '[':
		return errNotTrace, true
	case len(head) < input.HeadSize && !json.Valid(content) && !json.Valid(bytes.SplitN(content, []byte("\n"), 2)[0]):
		return errors.New("it is damaged or cut short before its first event; copy it again"), true
	}
	return errNotTrace, false
}

// maxNesting is how many archives deep the search goes.
const maxNesting = 3

// add makes units of files, and notes in used which files they came from.
func (l *listing) add(ctx context.Context, files []*input.File, used map[*input.File]bool, depth int) error {
	ids := make([]identity, len(files))
	err := parallel.Each(ctx, len(files), func(i int) error {
		ids[i] = identify(ctx, files[i])
		return nil
	})
	if err != nil {
		return err
	}
	before := len(l.units)
	l.addAscend(files, ids, used)
	for i, f := range files {
		id := ids[i]
		u := &unit{name: f.Name, files: []*input.File{f}, stated: id.stated, hinted: rankInPath(f.Path), named: f.Named}
		switch {
		case id.digest:
			u.asDigest(f)
		case id.format != nil:
			u.read = func(ctx context.Context) ([]*capture.Rank, error) { return id.format.read(ctx, f) }
		case id.problem != nil && (f.Named || id.damaged && namedLikeTrace(f)):
			u.named, u.read = true, func(context.Context) ([]*capture.Rank, error) { return nil, id.problem }
		default:
			continue
		}
		l.units, used[f] = append(l.units, u), true
	}
	// An archive that lies beside traces is most often a copy of them, or another run.
	loose := len(l.units) > before
	for i, f := range files {
		switch {
		case !ids[i].archive || !f.Named && !namedLikeArchive(f):
		case loose && !f.Named && rankInName(f.Base()) == capture.None || depth == maxNesting:
			l.warnings = append(l.warnings, f.Name+" was not opened, since it lies beside other traces or too deep in other archives; name it to read it")
		default:
			if err := l.addArchive(ctx, f, used, depth); err != nil {
				return err
			}
		}
	}
	return nil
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
			err = fmt.Errorf("it has no traces among its %s; %s", text.Plural(len(entries), "file"), whatIsRead)
		}
	}
	if err != nil {
		l.units = append(l.units, &unit{
			name: f.Name, files: []*input.File{f}, stated: capture.None, hinted: rankInName(f.Base()), named: true,
			read: func(context.Context) ([]*capture.Rank, error) { return nil, err },
		})
	}
	used[f] = len(l.units) > before
	return nil
}

// addAscend gathers Ascend's files into one unit for each rank's folder.
func (l *listing) addAscend(files []*input.File, ids []identity, used map[*input.File]bool) {
	var order []string
	folders := map[string][]int{}
	for i, f := range files {
		if ids[i].part != ascend.NoPart {
			folder := ascend.Folder(f)
			if folders[folder] == nil {
				order = append(order, folder)
			}
			folders[folder] = append(folders[folder], i)
		}
	}
	for _, folder := range order {
		for _, parts := range ranksInFolder(files, ids, folders[folder]) {
			u := &unit{stated: capture.None, hinted: parts.RankByName()}
			for _, f := range parts {
				if f != nil {
					u.files, u.named = append(u.files, f), u.named || f.Named
				}
			}
			// A stray file that only shares a name with one of Ascend's is no rank.
			if !parts.Timed() && !u.named && parts[ascend.Info] == nil && ascend.Folder(u.files[0]) == path.Dir(u.files[0].Path) {
				continue
			}
			for _, f := range u.files {
				used[f] = true
			}
			if u.name = ascend.FolderName(u.files[0]); u.hinted == capture.None {
				u.hinted = rankInPath(u.files[0].Path)
			}
			u.read = func(ctx context.Context) ([]*capture.Rank, error) {
				r, err := ascend.Read(ctx, parts)
				if err != nil {
					return nil, err
				}
				return []*capture.Rank{r}, nil
			}
			l.units = append(l.units, u)
		}
	}
}

// ranksInFolder sorts one folder's files into ranks. There is one, unless
// people gathered the files of several there and told them apart by name.
func ranksInFolder(files []*input.File, ids []identity, members []int) []*ascend.Files {
	// The profiler's own names go first, so that a renamed copy does not take the place of its original.
	members = slices.Clone(members)
	renamed := func(i int) bool { return ascend.PartOf(files[i]) == ascend.NoPart }
	slices.SortStableFunc(members, func(a, b int) int {
		if renamed(a) == renamed(b) {
			return 0
		} else if renamed(a) {
			return 1
		}
		return -1
	})
	numberOf := func(i int) int {
		var alone ascend.Files
		if alone[ids[i].part] = files[i]; renamed(i) {
			return rankInName(files[i].Base())
		}
		return alone.RankByName()
	}
	numbers := map[int]bool{}
	for _, i := range members {
		numbers[numberOf(i)] = true
	}
	delete(numbers, capture.None)
	var ranks []*ascend.Files
	byNumber := map[int]*ascend.Files{}
	for _, i := range members {
		number := capture.None
		if len(numbers) > 1 {
			number = numberOf(i)
		}
		parts := byNumber[number]
		if parts == nil || parts[ids[i].part] != nil {
			if parts != nil && (ids[i].part == ascend.Info || parts[ascend.Info] != nil && !files[i].Named) {
				continue // a second copy of a file of a rank that is whole
			}
			parts = new(ascend.Files)
			byNumber[number], ranks = parts, append(ranks, parts)
		}
		parts[ids[i].part] = files[i]
	}
	return ranks
}
