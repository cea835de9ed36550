package load

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
)

// namedLikeTrace tells whether a broken file was meant to be a trace, so that it must not be passed over.
func namedLikeTrace(f *input.File) bool {
	base := otherEnding.ReplaceAllString(f.Base(), "")
	if namedLikeArchive(f) {
		return true
	}
	ends := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(e string) bool { return strings.HasSuffix(base, e) })
	}
	// Other programs keep databases and results too, so only an empty one is taken for a lost profile.
	if ends(".xplane.pb", ".nsys-rep") || f.Size == 0 && ends(".sqlite", "_results.db", "_results.json", "kernel_trace.csv") {
		return true
	}
	if strings.HasSuffix(base, ".parquet") || strings.HasSuffix(base, ".csv") {
		return f.Size == 0 && reader.RankInName(base) != capture.None
	}
	return strings.HasSuffix(base, ".json") && (strings.Contains(base, "trace") || reader.RankInPath(base) != capture.None)
}

var (
	// unfinishedEnding is what the profiler, a browser or a copying program adds to a file's name while it writes.
	unfinishedEnding = regexp.MustCompile(`\.(tmp|part|partial|filepart|crdownload)$`)
	otherEnding      = regexp.MustCompile(`(\.(gz|zst|xz|7z|rar|lz4|tmp|part|partial|filepart|crdownload))+$`)
)

func namedLikeArchive(f *input.File) bool {
	return slices.Contains([]string{".zip", ".tar", ".tgz", ".tzst", ".tbz2"}, path.Ext(f.Base()))
}

var digits = regexp.MustCompile(`\d+`)

// countingNumbers returns, for names such as "trace_0.json" and
// "trace_1.json", the one small number in which they all differ.
func countingNumbers(names []string) []int {
	var found []int
	numbers := make([][]string, len(names))
	for i, name := range names {
		if digits.ReplaceAllString(name, "0") != digits.ReplaceAllString(names[0], "0") {
			return nil
		}
		numbers[i] = digits.FindAllString(name, -1)
	}
	for place := range numbers[0] {
		var column []int
		for _, all := range numbers {
			if n, err := strconv.Atoi(all[place]); err == nil {
				column = append(column, n)
			}
		}
		// Process ids and times differ too, but do not count up from 0.
		sorted := slices.Compact(slices.Sorted(slices.Values(column)))
		if len(sorted) == len(names) && sorted[0] == 0 && sorted[len(sorted)-1] < input.MaxRanks {
			if found != nil && !slices.Equal(found, column) {
				return nil
			}
			found = column
		}
	}
	return found
}
