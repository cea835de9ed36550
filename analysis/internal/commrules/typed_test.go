package commrules

import (
	"strings"
	"testing"
)

func TestRulesAsPeopleTypeThem(t *testing.T) {
	if rules, err := parse([]byte("version: \"1\"\nrules:\u00a0[{contains: [acme]}]\n")); err != nil || len(rules) != 1 {
		t.Errorf("a quoted version and a no-break space give %v, %v", rules, err)
	}
	if _, err := parse([]byte("rules:\n\t- contains: [acme]\n")); err == nil || !strings.Contains(err.Error(), "line 2: not valid YAML: it is indented with a tab") {
		t.Errorf("a tab gives %v", err)
	}
}
