package analysis

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/notice"
	"github.com/rankbook/rankbook/internal/text"
)

// checkRanks says which of the ranks the capture lacks, if any, and warns a
// notebook: a sum or a loop over an absent rank would look like an idle one.
func (j *Job) checkRanks(ranks []int) (why string) {
	absent := slices.DeleteFunc(slices.Clone(ranks), func(id int) bool {
		_, present := j.answers.Steps.Index(id)
		return present
	})
	if len(absent) > 0 {
		why = "The capture does not hold " + text.Ranks(absent) + "; it has " + text.Ranks(j.Ranks()) + "."
		notice.Warn(why)
	}
	return why
}

// ofRanks adds to a table of some ranks a note of those that are absent.
func (j *Job) ofRanks(t *table.Table, ranks []int) *table.Table {
	if why := j.checkRanks(ranks); why != "" {
		if t.Len() == 0 {
			t.Note = "" // it would blame the profiler's settings
		}
		t.Note = strings.TrimSpace(why + " " + t.Note)
	}
	return t
}

// reworded copies messages, naming options in place of flags in a notebook.
func reworded(messages []string) []string {
	messages = slices.Clone(messages)
	for i, message := range messages {
		messages[i] = notice.Reword(message)
	}
	return messages
}
