package load

import (
	"context"
	"path"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/format/ascend"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
)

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
			u := &unit{stated: parts.RankByName(), hinted: parts.RankByName()}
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
