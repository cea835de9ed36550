package load

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/format/ascend"
	"github.com/rankbook/rankbook/analysis/load/internal/format/eventcsv"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/unpack"
)

// identity is what a file's name and beginning say of it.
type identity struct {
	part    ascend.Part
	format  *format
	stated  int
	archive bool
	digest  bool
	problem error // why it is none of those
	damaged bool  // it is broken, and not simply some other kind of file
	// nearMiss says that it may be what the user meant, so that its problem is worth telling if nothing else is found.
	nearMiss bool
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
	if isWorkbook(f, head) {
		id.problem, id.nearMiss = errors.New("it is a spreadsheet's workbook; if it holds an event table, save that sheet as CSV"), true
		return id
	}
	if isExport(head) {
		id.problem, id.nearMiss = errors.New("it was written by rankbook export, for a timeline viewer; give the traces that it was made from"), true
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
	if f.Named || namedLikeTrace(f) {
		if id.format = obscuredTrace(head); id.format != nil {
			id.stated = kinetoRank(head)
			return id
		}
	}
	if id.problem = cmp.Or(input.OtherPacking(head), eventcsv.Mistitled(head)); id.problem != nil {
		id.nearMiss, id.damaged = true, errors.Is(id.problem, input.ErrUnpackFirst)
		return id
	}
	id.damaged, id.problem = diagnoseHead(head, err)
	return id
}

func isWorkbook(f *input.File, head []byte) bool {
	return slices.Contains([]string{".xlsx", ".xlsm", ".ods"}, path.Ext(f.Base())) && input.IsArchive(head) || path.Ext(f.Base()) == ".xls" && bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0"))
}

// isExport tells our own timeline, which people save beside the traces, from a profiler's.
func isExport(head []byte) bool {
	return bytes.Contains(head[:min(len(head), 256)], []byte(`"written_by":"rankbook export"`))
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
		return true, errors.New("it is a web page or XML, as a failed download leaves, and not a trace; " + whatIsRead)
	case content[0] != '{' && content[0] != '[':
		return true, errNotTrace
	case len(head) < input.HeadSize && !json.Valid(content) && !json.Valid(bytes.SplitN(content, []byte("\n"), 2)[0]):
		return true, errors.New("it is damaged or cut short before its first event; copy it again")
	}
	return false, errNotTrace
}
