package device

import (
	"cmp"
	_ "embed" // for the built-in profiles
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/internal/yamlfile"
)

//go:embed devices.yaml
var builtIn []byte

// catalogue holds the built-in profiles. They leave the package only as copies.
var catalogue = sync.OnceValue(func() []*Profile {
	var file struct {
		Sources map[string]string
		Devices []yaml.Node
	}
	r := reader{file: "devices.yaml", builtIn: true}
	r.err = yaml.Unmarshal(builtIn, &file)
	for i := range file.Devices {
		p := r.profile(&file.Devices[i])
		for n, key := range p.Sources {
			p.Sources[n] = cmp.Or(file.Sources[key], key)
		}
		r.bases = append(r.bases, p)
	}
	if r.err != nil {
		panic(r.err) // the file is part of the program
	}
	return r.bases
})

// All returns the built-in profiles, by vendor and age.
func All() []*Profile {
	all := slices.Clone(catalogue())
	for i, p := range all {
		all[i] = p.Clone()
	}
	return all
}

// Lookup returns the built-in profile with that name, whatever its letter case,
// spaces and hyphens, or else reads the device file at that path. The error for
// an unknown name suggests the nearest ones.
func Lookup(nameOrPath string) (*Profile, error) {
	extension := strings.ToLower(filepath.Ext(nameOrPath))
	if extension == ".yaml" || extension == ".yml" || extension == ".json" {
		return read(nameOrPath)
	}
	p, err := find(catalogue(), nameOrPath)
	if err == nil {
		return p.Clone(), nil
	}
	if _, absent := os.Stat(nameOrPath); absent == nil || strings.ContainsRune(nameOrPath, filepath.Separator) {
		return read(nameOrPath)
	}
	return nil, err
}

func read(path string) (*Profile, error) {
	name := text.Clean(path)
	data, err := yamlfile.Read(path)
	if errors.Is(err, yamlfile.ErrTooLarge) {
		return nil, fmt.Errorf("%s: too large for a device file; 'rankbook devices H100 --yaml' prints one to start from", name)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w; give a device file, or a name that 'rankbook devices' lists", name, err)
	}
	return Parse(name, data)
}

func find(profiles []*Profile, name string) (*Profile, error) {
	key := fold(name)
	// Names come before aliases, and those before what drivers call a part.
	for _, names := range []func(*Profile) []string{
		func(p *Profile) []string { return []string{p.Name} },
		func(p *Profile) []string { return p.Aliases },
		func(p *Profile) []string { return p.signature.names },
	} {
		for _, p := range profiles {
			if slices.ContainsFunc(names(p), func(n string) bool { return fold(n) == key }) {
				return p, nil
			}
		}
	}
	return nil, fmt.Errorf("unknown device %q; the nearest are %s ('rankbook devices' lists all, and a YAML file can describe another)",
		text.Truncate(text.Clean(name), 60), strings.Join(suggest(profiles, name), ", "))
}

// suggest returns the names of the three profiles that go by a name most like the given one.
func suggest(profiles []*Profile, name string) []string {
	var names, suggestions []string
	owner := map[string]string{}
	for _, p := range profiles {
		for _, n := range append([]string{p.Name}, p.Aliases...) {
			names, owner[n] = append(names, n), p.Name
		}
	}
	for _, n := range nearest(name, names) {
		if len(suggestions) < 3 && !slices.Contains(suggestions, owner[n]) {
			suggestions = append(suggestions, owner[n])
		}
	}
	return suggestions
}

var brandWords = []string{"nvidia", "tesla", "geforce", "amd", "instinct", "huawei"}

// fold reduces a name to its letters and digits in lower case, without the maker's.
func fold(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return slices.Contains(brandWords, w) }), "")
}

// nearest sorts candidates by how like name they are. One that begins as name does comes first.
func nearest(name string, candidates []string) []string {
	key := fold(name)
	key = key[:min(len(key), 64)]
	score := make(map[string]int, len(candidates))
	for _, c := range candidates {
		folded := fold(c)
		score[c] = text.EditDistance(key, folded)
		if len(key) > 1 && (strings.HasPrefix(folded, key) || strings.HasPrefix(key, folded)) {
			score[c] -= 100
		}
	}
	sorted := slices.Clone(candidates)
	slices.SortStableFunc(sorted, func(a, b string) int { return score[a] - score[b] })
	return sorted
}
