package yamlfile

import (
	"fmt"
	"testing"
)

func TestDocuments(t *testing.T) {
	for in, want := range map[string]string{
		"a: 1\n":                       "[1]",
		"\ufeffa:\u00a01\r\n---\n":     "[1]",
		"\xff\xfea\x00:\x00 \x001\x00": "[1]",
		"a: 1\n---\na: 2\n":            "[1 2]",
		"# nothing\n":                  "[]",
		"a:\n\tb: 1\n":                 "line 2: not valid YAML: it is indented with a tab; use spaces",
		"```yaml\na: 1\n```\n":         "line 1: not valid YAML: it is a Markdown fence; remove it",
		"a: 1\nb: c: d\n":              "line 2: not valid YAML: mapping values are not allowed in this context",
	} {
		roots, err := Documents([]byte(in))
		var values []string
		for _, root := range roots {
			values = append(values, root.Content[1].Value)
		}
		got := fmt.Sprint(values)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q gives %s, want %s", in, got, want)
		}
	}
}
