package ascend

import (
	"bytes"
	"context"
	"path"
	"path/filepath"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
)

// Format describes the output of Ascend's profiler.
var Format = capture.Format{
	Name: "ascend", Noun: "Ascend output", Family: "Ascend",
	Features: capture.Kernels | capture.KernelOperators | capture.Shapes | capture.Cores | capture.HostSpans | capture.MemoryCounters |
		capture.MarkedCommunication | capture.LinkTraffic,
	HowTo: capture.HowTo{
		Shapes:    "profile with ProfilerLevel.Level1 and record_shapes=True",
		Groups:    "profile at Level1, which records the groups",
		Steps:     "give the profiler a schedule and call its step() after each iteration",
		HostSpans: "profile CPU activity too, and keep trace_view.json or the profiler's database",
		Stacks:    "profile with with_stack=True",
		Memory:    "profile with profile_memory=True",
	},
}

// Reader finds and reads the ranks' folders.
type Reader struct{}

// Format implements reader.Reader.
func (Reader) Format() capture.Format { return Format }

// Claim goes by the profiler's own names, and by content for a file that was renamed. Its Role is the Part.
func (Reader) Claim(f *input.File, head []byte) (reader.Claim, bool) {
	part := PartOf(f)
	// Other tools use these two names as well.
	if loose := Folder(f) == path.Dir(f.Path); loose && (part == Timeline && bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) ||
		part == Analysis && !bytes.Contains(head, []byte("StepTraceTime")) && !bytes.Contains(head, []byte("CommAnalyzer"))) {
		part = NoPart
	}
	if part == NoPart {
		part = Sniff(head)
	}
	return reader.Claim{Role: int(part), Rank: capture.None}, part != NoPart
}

// Skip keeps the search out of raw data.
func (Reader) Skip(folder string) string {
	if !Raw(folder) {
		return ""
	}
	return path.Base(folder) + " holds Ascend's raw or cluster data, which is not read; make each rank's " + OutputFolder + " with torch_npu.profiler.profiler.analyse"
}

// Companions lets one of a rank's files, or its output folder, stand for the rank.
func (Reader) Companions(f *input.File, search *input.Search) []*input.File {
	isPart := func(f *input.File) bool { return PartOf(f) != NoPart }
	if !isPart(f) {
		return nil
	}
	files := search.Beside(filepath.Dir(f.Disk), isPart)
	if Folder(f) != path.Dir(f.Path) {
		files = append(files, search.Beside(filepath.Join(filepath.Dir(f.Disk), ".."), isPart)...)
	}
	return files
}

// Recordings gathers the files of each rank's folder.
func (Reader) Recordings(claims []reader.Claim) (all []reader.Recording) {
	var order capture.Interner[string]
	folders := map[int32][]reader.Claim{}
	for _, c := range claims {
		i := order.Index(Folder(c.File))
		folders[i] = append(folders[i], c)
	}
	for i := range order.Values {
		for _, parts := range ranksInFolder(folders[int32(i)]) {
			files := slices.DeleteFunc(slices.Clone(parts[:]), func(f *input.File) bool { return f == nil })
			named := slices.ContainsFunc(files, func(f *input.File) bool { return f.Named })
			// A stray file that only shares a name with one of Ascend's is no rank.
			if !parts.Timed() && !named && parts[Info] == nil && Folder(files[0]) == path.Dir(files[0].Path) {
				continue
			}
			all = append(all, reader.Recording{Name: FolderName(files[0]), Files: files, Rank: parts.RankByName(),
				Read: func(ctx context.Context, o reader.Options) ([]*capture.Rank, error) {
					r, err := Read(ctx, parts, o)
					if err != nil {
						return nil, err
					}
					return []*capture.Rank{r}, nil
				}})
		}
	}
	return all
}

// ranksInFolder sorts one folder's files into ranks. There is one, unless
// people gathered the files of several there and told them apart by name.
func ranksInFolder(members []reader.Claim) []*Files {
	// The profiler's own names go first, so that a renamed copy does not take the place of its original.
	members = slices.Clone(members)
	renamed := func(c reader.Claim) bool { return PartOf(c.File) == NoPart }
	slices.SortStableFunc(members, func(a, b reader.Claim) int {
		if renamed(a) == renamed(b) {
			return 0
		} else if renamed(a) {
			return 1
		}
		return -1
	})
	numberOf := func(c reader.Claim) int {
		var alone Files
		if alone[Part(c.Role)] = c.File; renamed(c) {
			return reader.RankInName(c.File.Base())
		}
		return alone.RankByName()
	}
	numbers := map[int]bool{}
	for _, c := range members {
		numbers[numberOf(c)] = true
	}
	delete(numbers, capture.None)
	var ranks []*Files
	byNumber := map[int]*Files{}
	for _, c := range members {
		number := capture.None
		if len(numbers) > 1 {
			number = numberOf(c)
		}
		parts := byNumber[number]
		if parts == nil || parts[Part(c.Role)] != nil {
			if parts != nil && (Part(c.Role) == Info || parts[Info] != nil && !c.File.Named) {
				continue // a second copy of a file of a rank that is whole
			}
			parts = new(Files)
			byNumber[number], ranks = parts, append(ranks, parts)
		}
		parts[Part(c.Role)] = c.File
	}
	return ranks
}
