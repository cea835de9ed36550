package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Search lists files. It meets each file on disk once, however many links or
// paths lead to it. The zero value is ready to use.
type Search struct {
	// Skip says that a file or folder met on the way, given by its Path, is of no use.
	Skip func(path string, folder bool) bool

	// Problems tells of the folders and links that could not be followed.
	Problems []string

	seen     map[string]*File // by real path; nil for a folder
	closers  []io.Closer
	held     int64 // bytes of tar archives' files kept in memory
	heldZips int64
}

// Close lets go of the archives. Their files cannot be read afterwards.
func (s *Search) Close() {
	for _, c := range s.closers {
		_ = c.Close() // they were only read
	}
	s.closers = nil
}

// Path lists the file that name stands for, or all files below the folder, in order of name.
func (s *Search) Path(ctx context.Context, name string) ([]*File, error) {
	if name == "-" {
		return fromPipe(ctx, "standard input", os.Stdin)
	}
	info, err := os.Stat(name)
	if err != nil {
		return nil, Plain(err)
	}
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		resolved = name // a pipe has no path to resolve
	}
	if absolute, err := filepath.Abs(resolved); err == nil {
		resolved = absolute
	}
	if s.seen == nil {
		s.seen = map[string]*File{}
	}
	if !info.IsDir() {
		return s.namedFile(ctx, name, resolved, info)
	}
	var files []*File
	err = s.folder(ctx, name, resolved, &files)
	return files, err
}

// maxPipe bounds what is taken from a pipe, which can be read only once and so is held in memory.
const maxPipe = 2 << 30

func fromPipe(ctx context.Context, name string, r io.ReadCloser) ([]*File, error) {
	data, err := readAtMost(&watched{ReadCloser: r, ctx: ctx}, maxPipe)
	if err != nil {
		return nil, err
	}
	f := FromBytes(name, data)
	f.Named = true
	return []*File{f}, nil
}

func (s *Search) namedFile(ctx context.Context, name, resolved string, info fs.FileInfo) ([]*File, error) {
	if f := s.seen[resolved]; f != nil {
		f.Named = true
		return nil, nil
	}
	f := onDisk(name, info)
	switch {
	case info.Mode()&fs.ModeNamedPipe != 0:
		r, err := f.Raw(ctx)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return fromPipe(ctx, name, r)
	case !info.Mode().IsRegular():
		return nil, errors.New("it is neither a file nor a folder")
	}
	f.Named, s.seen[resolved] = true, f
	return []*File{f}, nil
}

func (s *Search) folder(ctx context.Context, name, resolved string, files *[]*File) error {
	if _, met := s.seen[resolved]; met {
		return nil
	}
	s.seen[resolved] = nil
	entries, err := os.ReadDir(name)
	if err != nil {
		return Plain(err)
	}
	// Links come last, so that a file is known by its own name where it has one here.
	for _, links := range []bool{false, true} {
		for _, entry := range entries {
			if err := ctx.Err(); err != nil {
				return err
			}
			if isLink := entry.Type()&fs.ModeSymlink != 0; isLink != links || litter(entry.Name()) {
				continue
			}
			child := filepath.Join(name, entry.Name())
			if err := s.entry(ctx, child, filepath.Join(resolved, entry.Name()), links, files); err != nil && ctx.Err() == nil {
				s.Problems = append(s.Problems, fmt.Sprintf("%s could not be searched: %v", child, err))
			}
		}
	}
	return ctx.Err()
}

func (s *Search) entry(ctx context.Context, name, resolved string, link bool, files *[]*File) error {
	info, err := os.Stat(name)
	if err == nil && link {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		// Whether a file that cannot be opened matters is for its name to say.
		f := &File{Name: name, Path: slashed(name), open: func() (io.ReadCloser, error) { return nil, err }}
		*files = append(*files, f)
		return nil //nolint:nilerr // opening f gives the error
	}
	switch _, met := s.seen[resolved]; {
	case met || s.skip(slashed(name), info.IsDir()):
	case info.IsDir():
		// A link to a folder above would bring in that folder's other runs.
		if parent, err := filepath.EvalSymlinks(filepath.Dir(slashed(name))); link && err == nil && within(parent, resolved) {
			return nil
		}
		return s.folder(ctx, name, resolved, files)
	case info.Mode().IsRegular():
		s.seen[resolved] = onDisk(name, info)
		*files = append(*files, s.seen[resolved])
	}
	return nil
}

func within(name, folder string) bool {
	rel, err := filepath.Rel(folder, name)
	return err == nil && filepath.IsLocal(rel)
}

// Beside lists the files that lie directly in a folder on disk and have not been met yet.
func (s *Search) Beside(folder string, wanted func(*File) bool) []*File {
	entries, _ := os.ReadDir(folder) // they are extras: a folder that cannot be read has none
	var files []*File
	for _, entry := range entries {
		name := filepath.Join(folder, entry.Name())
		resolved, err := filepath.EvalSymlinks(slashed(name))
		if _, met := s.seen[resolved]; err != nil || met {
			continue
		}
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			if f := onDisk(name, info); wanted(f) {
				s.seen[resolved] = f
				files = append(files, f)
			}
		}
	}
	return files
}

// FS lists all files in fsys.
func (s *Search) FS(ctx context.Context, fsys fs.FS) ([]*File, error) {
	var files []*File
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && name == ".":
			return Plain(err)
		case err != nil:
			s.Problems = append(s.Problems, fmt.Sprintf("%s could not be searched: %v", name, Plain(err)))
		case name == ".":
		case litter(entry.Name()) || s.skip(name, entry.IsDir()):
			if entry.IsDir() {
				return fs.SkipDir
			}
		default:
			if info, err := fs.Stat(fsys, name); err == nil && info.Mode().IsRegular() {
				files = append(files, &File{
					Name: name, Path: name, Size: info.Size(), Modified: info.ModTime(),
					open: func() (io.ReadCloser, error) { return fsys.Open(name) },
				})
			}
		}
		return ctx.Err()
	})
	return files, err
}

func (s *Search) skip(name string, folder bool) bool { return s.Skip != nil && s.Skip(name, folder) }

// litter tells what operating systems, editors and version control leave beside people's files.
func litter(base string) bool {
	switch base {
	case "__MACOSX", ".DS_Store", ".git", ".ipynb_checkpoints", ".Trash", ".snapshot", "lost+found":
		return true
	}
	return strings.HasPrefix(base, "._") || strings.HasPrefix(base, "~$") || strings.HasPrefix(base, ".~lock.")
}

// unwanted tells whether an archive's entry, or any folder on the way to it, is passed over.
func (s *Search) unwanted(archive *File, entry string) bool {
	for name := entry; name != "." && name != "/"; name = path.Dir(name) {
		if litter(path.Base(name)) || s.skip(archive.Path+"/"+name, name != entry) {
			return true
		}
	}
	return false
}

func onDisk(name string, info fs.FileInfo) *File {
	return &File{
		Name: name, Path: slashed(name), Disk: name, Size: info.Size(), Modified: info.ModTime(),
		open: func() (io.ReadCloser, error) { return os.Open(name) },
	}
}

func slashed(name string) string {
	if absolute, err := filepath.Abs(name); err == nil {
		name = absolute
	}
	return filepath.ToSlash(name)
}

type memoryFile struct{ *bytes.Reader }

func newMemoryFile(data []byte) memoryFile { return memoryFile{bytes.NewReader(data)} }

func (memoryFile) Close() error { return nil }
