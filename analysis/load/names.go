package load

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
)

var (
	// A local rank counts from 0 on each host, and LoRA's rank is no process's.
	otherRank  = regexp.MustCompile(`(?i)(?:^|[^a-z])(?:local|lora|node|tp|dp|pp|cp|ep)[-_ ]?rank[-_ =]?\d+`)
	rankWord   = regexp.MustCompile(`(?i)(?:^|[^a-z]|global)rank[-_ =]?(\d{1,7})(?:\D|$)`)
	workerWord = regexp.MustCompile(`(?i)^(?:worker|r)[-_]?(\d{1,7})(?:[-_.]|$)`)
	statedRank = regexp.MustCompile(`"distributedInfo"\s*:\s*\{[^{}]*?"rank"\s*:\s*(\d{1,9})\s*[,}]`)
)

func firstNumber(pattern *regexp.Regexp, s string) int {
	if m := pattern.FindStringSubmatch(s); m != nil {
		if n, err := strconv.Atoi(m[1]); err == nil {
			return n
		}
	}
	return capture.None
}

// rankInName returns the rank in a name such as "rank-3.pt.trace.json", or None.
func rankInName(name string) int {
	return firstNumber(rankWord, otherRank.ReplaceAllString(name, "_"))
}

// rankInPath returns the rank in a file's name or else in that of its folder, or the one above, or None.
func rankInPath(name string) int {
	for up, rest := 0, name; up < 3; up, rest = up+1, path.Dir(rest) {
		if id := rankInName(path.Base(rest)); id != capture.None {
			return id
		}
	}
	return firstNumber(workerWord, path.Base(name))
}

func kinetoRank(head []byte) int { return firstNumber(statedRank, string(head)) }

// namedLikeTrace tells whether a broken file was meant to be a trace, so that it must not be passed over.
func namedLikeTrace(f *input.File) bool {
	base := otherEnding.ReplaceAllString(f.Base(), "")
	if namedLikeArchive(f) {
		return true
	}
	if strings.HasSuffix(base, ".parquet") || strings.HasSuffix(base, ".csv") {
		return f.Size == 0 && rankInName(base) != capture.None
	}
	return strings.HasSuffix(base, ".json") && (strings.Contains(base, "trace") || rankInPath(base) != capture.None)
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
