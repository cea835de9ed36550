package session

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/kernel/internal/cell"
	"github.com/rankbook/rankbook/kernel/internal/link"
)

// Complete returns what could stand at a byte offset in code, and the offset of
// the text that it would replace. In a string, it offers a table's columns or
// values where those belong, and otherwise file names.
func (s *Session) Complete(ctx context.Context, code string, offset int) (matches []cell.Match, start int) {
	if cell.IsSQL(code) {
		return s.completeSQL(ctx, code, offset)
	}
	typed, inString := cell.PathBefore(code[:offset])
	if !inString {
		start = offset
		s.ask(ctx, func(importer cell.Importer) { matches, start = s.scope.Complete(code, offset, importer) })
		return matches, start
	}
	start = offset - len(typed)
	var choices string
	if before, quoted := strings.CutSuffix(code[:start], `"`); quoted {
		s.ask(ctx, func(importer cell.Importer) { choices = s.scope.Choices(before, importer) })
	}
	if choices == "" {
		matches, replaced := completePath(s.options.Dir, typed)
		return matches, offset - replaced
	}
	words := strings.Split(s.peek(ctx, choices), "\n")
	for i, word := range words {
		quoted := strconv.Quote(word)
		words[i] = quoted[1 : len(quoted)-1]
	}
	return matching(words, typed), start
}

var (
	lastWord  = regexp.MustCompile(`\w*$`)
	sqlWord   = regexp.MustCompile(`\w+`)
	sqlListed = regexp.MustCompile(`(?m)^(\w+) +(.*(?:\n +.*)*)`)
)

// completeSQL offers the tables, and the columns of those that the query names.
func (s *Session) completeSQL(ctx context.Context, code string, offset int) ([]cell.Match, int) {
	typed, named := lastWord.FindString(code[:offset]), sqlWord.FindAllString(code, -1)
	var words []string
	for _, m := range sqlListed.FindAllStringSubmatch(s.peek(ctx, `nb_tables("")`), -1) {
		if !strings.HasPrefix(m[0], "Each job") && !strings.HasPrefix(m[0], "There are no") {
			if words = append(words, m[1]); slices.Contains(named, m[1]) {
				words = append(words, sqlWord.FindAllString(m[2], -1)...)
			}
		}
	}
	slices.Sort(words)
	return matching(slices.Compact(words), typed), offset - len(typed)
}

func matching(words []string, typed string) (matches []cell.Match) {
	for _, word := range words {
		if word != "" && strings.HasPrefix(word, typed) {
			matches = append(matches, cell.Match{Text: word, Kind: "property"})
		}
	}
	return matches
}

// peek returns the text of an expression's value, or "", and shows nothing. When
// time runs out it interrupts just once: insisting would cost the variables.
func (s *Session) peek(ctx context.Context, expression string) (text string) {
	if s.worker == nil || s.worker.dead() {
		return ""
	}
	interrupts := make(chan struct{}, 1)
	defer time.AfterFunc(askTimeout, func() { interrupts <- struct{}{} }).Stop()
	earlier := s.outlet.receiver()
	defer s.outlet.begin(earlier)
	s.Execute(context.WithoutCancel(ctx), Request{Name: "In[]", Code: expression, Interrupts: interrupts, Output: func(out Output) {
		switch {
		case out.Kind == link.Result:
			_ = json.Unmarshal(out.Data["text/plain"], &text)
		case out.Name == "stdout": // from a goroutine of the last cell
			earlier(out)
		}
	}})
	return text
}
