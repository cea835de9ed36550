package commrules

import "testing"

func FuzzRules(f *testing.F) {
	f.Add("version: 1\nrules:\n  - name: mine\n    contains: [my_ring]\n    with: [sum]\n    collective: all_reduce\n    dimension: tp\n")
	f.Add("version: 1\nrules:\n\t- contains: ['']\n")
	f.Fuzz(func(t *testing.T, file string) {
		rules, err := parse([]byte(file))
		if err != nil {
			return
		}
		for _, r := range rules {
			if r.matches("") {
				t.Errorf("a rule of %q matches every kernel", file)
			}
		}
	})
}
