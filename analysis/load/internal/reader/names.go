package reader

import (
	"path"
	"regexp"
	"strconv"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

var (
	// A local rank counts from 0 on each host, and LoRA's rank is no process's.
	otherRank  = regexp.MustCompile(`(?i)(?:^|[^a-z])(?:local|lora|node|tp|dp|pp|cp|ep)[-_ ]?rank[-_ =]?\d+`)
	rankWord   = regexp.MustCompile(`(?i)(?:^|[^a-z]|global)rank[-_ =]?(\d{1,7})(?:\D|$)`)
	workerWord = regexp.MustCompile(`(?i)^(?:worker|r)[-_]?(\d{1,7})(?:[-_.]|$)`)
)

// FirstNumber returns the number in the pattern's first group, or None.
func FirstNumber(pattern *regexp.Regexp, s string) int {
	if m := pattern.FindStringSubmatch(s); m != nil {
		if n, err := strconv.Atoi(m[1]); err == nil {
			return n
		}
	}
	return capture.None
}

// RankInName returns the rank in a name such as "rank-3.pt.trace.json", or None.
func RankInName(name string) int {
	return FirstNumber(rankWord, otherRank.ReplaceAllString(name, "_"))
}

// RankInPath returns the rank in a file's name or else in that of its folder, or the one above, or None.
func RankInPath(name string) int {
	for up, rest := 0, name; up < 3; up, rest = up+1, path.Dir(rest) {
		if id := RankInName(path.Base(rest)); id != capture.None {
			return id
		}
	}
	return FirstNumber(workerWord, path.Base(name))
}
