package load

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/load/internal/unpack"
)

// identity is what a file's name and beginning say of it.
type identity struct {
	reader  int // index of the one that claimed it, or None
	claim   reader.Claim
	archive bool
	problem error // why it is neither
	damaged bool  // it is broken, and not simply some other kind of file
	// nearMiss says that it may be what the user meant, so that its problem is worth telling if nothing else is found.
	nearMiss bool
	// unreadable says that it is of a known format or packing, in a form that cannot be read.
	unreadable bool
}

func identify(ctx context.Context, f *input.File, readers []reader.Reader) identity {
	claimed := func(i int, c reader.Claim) identity {
		if c.Problem != nil {
			return identity{reader: capture.None, problem: c.Problem, nearMiss: true}
		}
		c.File = f
		return identity{reader: i, claim: c}
	}
	head, err := f.Head(ctx)
	id, shown := identity{reader: capture.None, archive: input.IsArchive(head)}, head
	if id.archive {
		shown = nil // what it holds may look like any format
	}
	for i, r := range readers {
		if c, ok := r.Claim(f, shown); ok {
			id = claimed(i, c)
			id.unreadable = c.Problem != nil
			return id
		}
	}
	switch packing := input.OtherPacking(head); {
	case isWorkbook(f, head):
		return claimed(capture.None, reader.Claim{Problem: errors.New("it is a spreadsheet's workbook; if it holds an event table, save that sheet as CSV")})
	case id.archive:
		return id
	case packing != nil:
		id.problem, id.nearMiss, id.damaged = packing, true, errors.Is(packing, input.ErrUnpackFirst)
		id.unreadable = id.damaged
		return id
	}
	for i, r := range readers {
		if g, ok := r.(reader.Guesser); ok {
			if c, ok := g.Guess(f, head, f.Named || namedLikeTrace(f)); ok {
				return claimed(i, c)
			}
		}
	}
	id.damaged, id.problem = diagnoseHead(head, err)
	return id
}

func isWorkbook(f *input.File, head []byte) bool {
	return slices.Contains([]string{".xlsx", ".xlsm", ".ods"}, path.Ext(f.Base())) && input.IsArchive(head) || path.Ext(f.Base()) == ".xls" && bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0"))
}

// diagnoseHead says why a file is of no known format.
func diagnoseHead(head []byte, err error) (damaged bool, problem error) {
	content := bytes.TrimSpace(head)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return true, fmt.Errorf("%w; ask for the right to read it", err)
	case errors.Is(err, input.ErrUnpackFirst) || errors.Is(err, unpack.ErrTooLarge):
		return true, err
	case errors.Is(err, fs.ErrNotExist):
		return true, errors.New("it is a link to a file that is not there; copy the file itself")
	case err != nil:
		return true, fmt.Errorf("it cannot be read (%w); copy it again", err)
	case len(content) == 0:
		return true, errors.New("it is empty; copy it again, and check that the profiler finished writing")
	case bytes.HasPrefix(content, []byte("version https://git-lfs")):
		return true, errors.New("it is a Git LFS pointer, not the file itself; run git lfs pull")
	case len(bytes.Trim(content, "\x00")) == 0:
		return true, errors.New("it begins with nothing but zeros, as after a crash or a broken copy; copy it again")
	case content[0] == '<':
		return true, errors.New("it is a web page or XML, as a failed download leaves, and not a trace; " + whatIsRead())
	case content[0] != '{' && content[0] != '[':
		return true, errNotTrace()
	case len(head) < input.HeadSize && !json.Valid(content) && !json.Valid(bytes.SplitN(content, []byte("\n"), 2)[0]):
		return true, errors.New("it is damaged or cut short before its first event; copy it again")
	}
	return false, errNotTrace()
}
