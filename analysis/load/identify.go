package load

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/ascend"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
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
	id.damaged, id.problem = diagnoseHead(head, err)
	return id
}

// diagnoseHead says why a file is of no known format.
func diagnoseHead(head []byte, err error) (damaged bool, problem error) {
	content := bytes.TrimSpace(head)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return true, fmt.Errorf("%w; ask for the right to read it", err)
	case err != nil:
		return true, fmt.Errorf("it cannot be read (%w); copy it again", err)
	case len(content) == 0:
		return true, errors.New("it is empty; copy it again, and check that the profiler finished writing")
	case bytes.HasPrefix(content, []byte("version https://git-lfs")):
		return true, errors.New("it is a Git LFS pointer, not the file itself; run git lfs pull")
	case content[0] != '{' && content[0] != '[':
		return true, errNotTrace
	case len(head) < input.HeadSize && !json.Valid(content) && !json.Valid(bytes.SplitN(content, []byte("\n"), 2)[0]):
		return true, errors.New("it is damaged or cut short before its first event; copy it again")
	}
	return false, errNotTrace
}
